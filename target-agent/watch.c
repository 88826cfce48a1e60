#include "target-agent/watch.h"

#include <sys/eventfd.h>

#include "proto/message.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/helper.h"
#include "target-agent/procfs.h"
#include "target-agent/watched.h"

// Searching and reading each rest this many times as long as they took.
#define REST_FACTOR 50
#define REST_MAX_NS (2 * NS_PER_S)
#define OUTPUT_SLICE_BYTES (8 * KIB)
#define STOP_PATIENCE_MS 2000

struct watch {
	pthread_t thread;
	pthread_mutex_t lock;  // for the next two, which are NULL once the thread was given up
	struct family *family; // borrowed, as is the next
	struct outbox *outbox;
	int stop_fd, done_fd;
	uint64_t interval_ns, search_due_ns;
	struct watchlist list;
	struct helper helper;
};

static uint64_t rest_ns(uint64_t began_cpu_ns)
{
	return MIN((thread_cpu_ns() - began_cpu_ns) * REST_FACTOR, REST_MAX_NS);
}

static void search(struct watch *watch, Pb__Readings *readings)
{
	struct u32_vec pids = { 0 };
	uint64_t began_cpu_ns = thread_cpu_ns();
	pthread_mutex_lock(&watch->lock);
	if (watch->family && watch->family->root)
		family_list(watch->family, &pids);
	else
		procfs_processes(&pids);
	pthread_mutex_unlock(&watch->lock);
	readings->hidden = watchlist_search(&watch->list, &pids);
	readings->has_hidden = readings->hidden != 0;
	PB_SET(readings, searched, true);
	watch->search_due_ns = clock_now_ns() + rest_ns(began_cpu_ns);
	VEC_FREE(&pids);
}

// False if there is nothing new.
static bool output_take(struct helper *helper, struct buf *output, Pb__Readings__Text *message)
{
	if (helper->output_fd < 0)
		return false;
	ssize_t got = io_read_some(helper->output_fd, output, OUTPUT_SLICE_BYTES);
	message->origin = PB__READINGS__TEXT__ORIGIN__OUTPUT;
	message->text = pb_bytes(output->at, output->len);
	message->has_ended = message->ended = got == 0;
	if (got == 0)
		helper_stop(helper);
	return got >= 0;
}

// Gives the time until the next.
static uint64_t reading_take(struct watch *watch)
{
	Pb__Readings readings = PB__READINGS__INIT;
	Pb__Readings__Text said = PB__READINGS__TEXT__INIT;
	Pb__Record record = PB__RECORD__INIT;
	SCOPED_BUF struct buf output = { 0 };
	if (clock_now_ns() >= watch->search_due_ns)
		search(watch, &readings);
	uint64_t began_cpu_ns = thread_cpu_ns();
	SCOPED_FREE Pb__Readings__Text **texts =
		mem_zalloc(watch->list.all.len + 1, sizeof(void *));
	// The clients come first, closest to the time: theirs are counters, and a file may be slow.
	readings.time_ns = clock_now_ns();
	for (size_t i = watch->list.all.len; i--;)
		if ((texts[readings.n_texts] = watched_read(&watch->list.all.at[i])))
			readings.n_texts++;
	if (output_take(&watch->helper, &output, &said))
		texts[readings.n_texts++] = &said;
	readings.texts = texts;
	record.body_case = PB__RECORD__BODY_READINGS;
	record.readings = &readings;
	uint64_t wait_ns = MAX(watch->interval_ns, rest_ns(began_cpu_ns));
	pthread_mutex_lock(&watch->lock);
	if (watch->outbox)
		outbox_add(watch->outbox, &record);
	pthread_mutex_unlock(&watch->lock);
	watchlist_prune(&watch->list);
	return wait_ns;
}

static bool is_signalled(int fd, uint64_t wait_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)wait_ms) > 0;
}

static void *watch_run(void *context)
{
	struct watch *watch = context;
	while (!is_signalled(watch->stop_fd, reading_take(watch) / NS_PER_MS))
		continue;
	reading_take(watch);
	eventfd_write(watch->done_fd, 1);
	return NULL;
}

static void watch_destroy(struct watch *watch)
{
	helper_stop(&watch->helper);
	watchlist_deinit(&watch->list);
	fd_release(&watch->stop_fd);
	fd_release(&watch->done_fd);
	pthread_mutex_destroy(&watch->lock);
	free(watch);
}

struct watch *watch_start(const Pb__Watch *plan, struct family *family, struct outbox *outbox)
{
	SCOPED(str_vec_deinit) struct str_vec argv = { 0 };
	struct watch *watch = MEM_NEW(struct watch);
	*watch = (struct watch){ .family = family,
				 .outbox = outbox,
				 .stop_fd = eventfd(0, EFD_CLOEXEC),
				 .done_fd = eventfd(0, EFD_CLOEXEC),
				 .interval_ns = MAX(plan->interval_us * NS_PER_US, NS_PER_MS),
				 .helper = { -1, -1 } };
	int reason = watch->stop_fd < 0 || watch->done_fd < 0 ? errno : 0;
	pthread_mutex_init(&watch->lock, NULL);
	watchlist_init(&watch->list, plan);
	for (size_t i = 0; i < plan->n_command; i++)
		VEC_PUSH(&argv, pb_to_text(plan->command[i]));
	if (argv.len)
		helper_start(&watch->helper, str_vec_argv(&argv));
	if (!reason)
		reason = pthread_create(&watch->thread, NULL, watch_run, watch);
	if (!reason)
		return watch;
	outbox_warn(outbox, "the GPUs are not read: %s; raise 'ulimit -u' and 'ulimit -n'",
		    strerror(reason));
	watch_destroy(watch);
	return NULL;
}

void watch_stop(struct watch *watch)
{
	if (!watch)
		return;
	eventfd_write(watch->stop_fd, 1);
	if (is_signalled(watch->done_fd, STOP_PATIENCE_MS)) {
		pthread_join(watch->thread, NULL);
		watch_destroy(watch);
		return;
	}
	// The thread is stuck in a driver. It keeps its memory, and can reach nothing else.
	pthread_mutex_lock(&watch->lock);
	outbox_warn(watch->outbox, "a GPU's driver has stopped answering, so its last readings are "
				   "missing; look for a hung device in 'dmesg'");
	watch->family = NULL;
	watch->outbox = NULL;
	pthread_mutex_unlock(&watch->lock);
}
