#include "host/job/node_clock.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/timex.h>
#include <sys/vfs.h>

#include "host/job/node.h"
#include "proto/time_namespace.h"

#define STAMP_TRIES 5
#define STAMP_LAG_NS (10 * NS_PER_MS) // files are stamped with the time of the last tick
#define MARK_WAIT_MS 2000

static struct clock_reading reading_between(int64_t least_ns, int64_t most_ns)
{
	return (struct clock_reading){ least_ns + (most_ns - least_ns) / 2,
				       (uint64_t)(most_ns - least_ns + 1) / 2 };
}

bool clock_read_stamps(int fd, struct clock_reading *reading)
{
	int64_t least_ns = INT64_MIN;
	int64_t most_ns = INT64_MAX;
	for (int tries = 0; tries < STAMP_TRIES; tries++) {
		struct stat status;
		int64_t before_ns = (int64_t)clock_now_ns();
		if (futimens(fd, NULL) != 0 || fstat(fd, &status) != 0)
			return false;
		int64_t stamp_ns = (int64_t)timespec_ns(status.st_mtim);
		int64_t lag_ns = STAMP_LAG_NS + (status.st_mtim.tv_nsec ? 0 : NS_PER_S);
		least_ns = MAX(least_ns, stamp_ns - (int64_t)clock_now_ns());
		most_ns = MIN(most_ns, stamp_ns + lag_ns - before_ns);
	}
	// Bounds that cross show a clock that stepped, or lags more.
	*reading = reading_between(MIN(least_ns, most_ns), MAX(least_ns, most_ns));
	reading->error_ns += least_ns > most_ns ? STAMP_LAG_NS : 0;
	return true;
}

// The time daemon keeps the kernel's bound up to date. Without one, that grows to 16 s and stops.
static const char *clock_read_date(struct clock_reading *reading)
{
	struct timex state = { 0 };
	struct timespec date;
	int64_t before_ns = (int64_t)clock_now_ns();
	clock_gettime(CLOCK_REALTIME, &date);
	*reading = reading_between((int64_t)(timespec_ns(date) - clock_now_ns()),
				   (int64_t)timespec_ns(date) - before_ns);
	int verdict = adjtimex(&state);
	bool kept = verdict >= 0 && verdict != TIME_ERROR;
	reading->error_ns += kept ? (uint64_t)state.maxerror * NS_PER_US : 16 * NS_PER_S;
	return kept ? "the synchronized system clock" : "the system clock, not synchronized";
}

// Lustre and GPFS stamp files with the client's own time, so only NFS's stamps tell anything.
static const char *clock_measure(const struct muster *muster, struct clock_reading *reading)
{
	struct statfs status;
	SCOPED_FD int fd = open(muster->entry_path, O_WRONLY | O_CLOEXEC);
	if (fstatfs(fd, &status) == 0 && status.f_type == NFS_SUPER_MAGIC &&
	    clock_read_stamps(fd, reading))
		return "the file server's time stamps";
	return clock_read_date(reading);
}

// A mark is empty for a moment after it is made.
static char *mark_await(const struct muster *muster, const char *name)
{
	for (unsigned waited_ms = 0;; waited_ms += 10, clock_sleep_ms(10)) {
		char *text = muster_read_mark(muster, name);
		if (!text || str_ends(text, "\n"))
			return text;
		free(text);
		if (waited_ms >= MARK_WAIT_MS)
			return NULL;
	}
}

static char *measurement_text(const struct muster *muster, int64_t shift_ns)
{
	struct clock_reading reading;
	const char *method = clock_measure(muster, &reading);
	return str_format("%" PRId64 " %" PRIu64 " %s\n", reading.offset_ns + shift_ns,
			  reading.error_ns, method);
}

bool node_clock_share(const struct muster *muster, struct origin *origin)
{
	SCOPED_FREE char *boot = node_boot_id();
	SCOPED_FREE char *name = str_format("node-%s", boot);
	int64_t shift_ns = time_namespace_shift_ns();
	bool is_first = false;
	SCOPED_FREE char *text = mark_await(muster, name);
	if (!text) {
		text = measurement_text(muster, shift_ns);
		is_first = muster_mark(muster, name, text);
		char *earlier = is_first ? NULL : mark_await(muster, name);
		if (earlier)
			str_replace(&text, earlier);
	}
	char *at;
	origin->clock_offset_ns = strtoll(text, &at, 10) - shift_ns;
	origin->clock_error_ns = strtoull(at, &at, 10);
	at += strspn(at, " ");
	str_replace(&origin->clock_method, str_from(at, strcspn(at, "\n")));
	return is_first;
}
