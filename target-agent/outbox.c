#include "target-agent/outbox.h"

#include <sys/eventfd.h>

#include "proto/message.h"

void outbox_init(struct outbox *outbox, size_t memory_limit, size_t spool_limit)
{
	*outbox = (struct outbox){ .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	backlog_init(&outbox->backlog, memory_limit, spool_limit);
	pthread_mutex_init(&outbox->lock, NULL);
}

void outbox_deinit(struct outbox *outbox)
{
	fd_release(&outbox->wake_fd);
	backlog_deinit(&outbox->backlog);
	pthread_mutex_destroy(&outbox->lock);
}

static bool add(struct outbox *outbox, Pb__Record *record, bool optional)
{
	pthread_mutex_lock(&outbox->lock);
	bool accepted = backlog_make_room(&outbox->backlog) || !optional;
	if (accepted) {
		Pb__FromAgent message = PB__FROM_AGENT__INIT;
		message.body_case = PB__FROM_AGENT__BODY_RECORD;
		message.record = record;
		record->sequence = outbox->sequence++;
		backlog_add(&outbox->backlog, &message.base);
		eventfd_write(outbox->wake_fd, 1);
	}
	pthread_mutex_unlock(&outbox->lock);
	return accepted;
}

bool outbox_add(struct outbox *outbox, Pb__Record *record)
{
	return add(outbox, record,
		   record->body_case == PB__RECORD__BODY_CHUNK ||
			   record->body_case == PB__RECORD__BODY_JIT_NAMES ||
			   record->body_case == PB__RECORD__BODY_COUNTERS);
}

void outbox_force(struct outbox *outbox, Pb__Record *record)
{
	add(outbox, record, false);
}

void outbox_warn(struct outbox *outbox, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	Pb__Record record = PB__RECORD__INIT;
	record.body_case = PB__RECORD__BODY_WARNING;
	record.warning = pb_text(text);
	outbox_force(outbox, &record);
}

// The workers only append, so the spool can be read without the lock.
bool outbox_send(struct outbox *outbox, struct buf *out, size_t enough)
{
	struct backlog *backlog = &outbox->backlog;
	eventfd_read(outbox->wake_fd, &(eventfd_t){ 0 });
	pthread_mutex_lock(&outbox->lock);
	while (backlog->sent < backlog->memory_start && out->len < enough) {
		struct backlog spool = *backlog;
		spool.memory = (struct buf){ 0 };
		pthread_mutex_unlock(&outbox->lock);
		backlog_send(&spool, out, enough);
		pthread_mutex_lock(&outbox->lock);
		backlog->sent = spool.sent;
	}
	bool empty = backlog_send(backlog, out, enough);
	pthread_mutex_unlock(&outbox->lock);
	return empty;
}

void outbox_acknowledge(struct outbox *outbox, uint64_t stored)
{
	pthread_mutex_lock(&outbox->lock);
	backlog_acknowledge(&outbox->backlog, stored);
	pthread_mutex_unlock(&outbox->lock);
}

bool outbox_rewind(struct outbox *outbox, uint64_t stored)
{
	pthread_mutex_lock(&outbox->lock);
	bool holds = backlog_holds(&outbox->backlog, stored);
	if (holds)
		backlog_rewind(&outbox->backlog, stored);
	pthread_mutex_unlock(&outbox->lock);
	return holds;
}

bool outbox_is_stored(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	bool is_stored = outbox->backlog.stored == backlog_end(&outbox->backlog);
	pthread_mutex_unlock(&outbox->lock);
	return is_stored;
}

uint64_t outbox_bytes(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	uint64_t bytes = backlog_end(&outbox->backlog);
	pthread_mutex_unlock(&outbox->lock);
	return bytes;
}

const char *outbox_problem(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	int code = outbox->backlog.spool_errno;
	pthread_mutex_unlock(&outbox->lock);
	return code ? strerror(code) : "it reached its limit";
}
