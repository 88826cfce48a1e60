// The driver's callback reports a command's end. It may come late, or after a crash not at all, so
// a thread that has waited for a queue looks at its commands too, and so does one that exits.
#include "target-agent/inject/opencl_pending.h"

// All but the first two members need the lock.
struct pending {
	uint64_t launch, launched_ns;
	struct queue *queue;
	struct pending *before, *after;
	cl_event event;	  // retained; NULL once it has left the queue's list
	unsigned lookers; // it stays in the list while there are any
	bool reported, awaits_callback;
};

static uint64_t launches;
static pid_t exit_watcher;
static bool exiting;

static bool time_get(cl_event event, cl_profiling_info name, cl_ulong *ns)
{
	return driver.clGetEventProfilingInfo(event, name, sizeof(*ns), ns, NULL) == CL_SUCCESS;
}

// False if it has not ended.
static bool pending_report(struct pending *pending, cl_int status)
{
	struct offload_report end = { .launch = pending->launch, .outcome = OFFLOAD_FAILED };
	cl_ulong queued;
	cl_ulong start;
	cl_ulong stop;
	if (status > CL_COMPLETE)
		driver.clGetEventInfo(pending->event, CL_EVENT_COMMAND_EXECUTION_STATUS,
				      sizeof(status), &status, NULL);
	if (status > CL_COMPLETE)
		return false;
	if (status == CL_COMPLETE)
		end.outcome =
			time_get(pending->event, CL_PROFILING_COMMAND_START, &start) &&
					time_get(pending->event, CL_PROFILING_COMMAND_END, &stop) &&
					start && stop >= start
				? OFFLOAD_DONE
				: OFFLOAD_TIMELESS;
	if (end.outcome == OFFLOAD_DONE) {
		if (!time_get(pending->event, CL_PROFILING_COMMAND_QUEUED, &queued) || !queued ||
		    queued > start)
			queued = start;
		end.skew_ns = zigzag_encode(pending->launched_ns - queued);
		end.wait_ns = start - queued;
		end.run_ns = stop - start;
	}
	channel_end(&end, &pending->reported);
	return true;
}

// With the lock: the first from this one on that has not been reported, now with one more looker.
static struct pending *pending_hold(struct pending *pending)
{
	while (pending && pending->reported)
		pending = pending->after;
	if (pending)
		pending->lookers++;
	return pending;
}

// With the lock, which it gives up.
static void pending_drop(struct pending *pending)
{
	struct queue *queue = pending->queue;
	cl_event event = !--pending->lookers && pending->reported ? MEM_TAKE(pending->event) : NULL;
	if (event) {
		*(pending->before ? &pending->before->after : &queue->first) = pending->after;
		*(pending->after ? &pending->after->before : &queue->last) = pending->before;
	}
	bool is_over = !pending->lookers && !pending->event && !pending->awaits_callback;
	library_unlock();
	if (is_over)
		free(pending);
	if (event && !ATOMIC_GET(&exiting)) // parts of the driver may be gone by then
		driver.clReleaseEvent(event);
}

static void CL_CALLBACK pending_ended(cl_event event, cl_int status, void *data)
{
	struct pending *pending = data;
	(void)event;
	library_lock();
	pending->lookers++;
	pending->awaits_callback = false;
	if (!pending->reported) {
		library_unlock();
		pending_report(pending, status);
		library_lock();
	}
	pending_drop(pending);
}

static void queue_sweep(struct queue *queue, bool wholly)
{
	if (!queue)
		return;
	library_lock();
	struct pending *pending = pending_hold(queue->first);
	library_unlock();
	while (pending) {
		bool goes_on = pending_report(pending, CL_QUEUED) || wholly;
		library_lock();
		struct pending *after = goes_on ? pending_hold(pending->after) : NULL;
		pending_drop(pending);
		pending = after;
	}
}

// It waits for nothing: what the program left running stays unfinished.
static void exit_sweep(void *unused)
{
	(void)unused;
	if (getpid() != exit_watcher)
		return;
	ATOMIC_SET(&exiting, true);
	for (struct queue *queue = queue_newest(); queue; queue = queue->older)
		queue_sweep(queue, true);
}

bool command_begin(struct command *command, cl_command_queue handle)
{
	*command = (struct command){ 0 };
	command->queue = channel_state() == INLET_OPEN ? queue_adopt(handle) : NULL;
	return command->queue;
}

cl_event *command_launch(struct command *command, cl_event *event)
{
	command->task.launch = __atomic_add_fetch(&launches, 1, __ATOMIC_RELAXED);
	command->task.queue = command->queue->number;
	command->task.device = ATOMIC_GET(&command->queue->device);
	if (command->task.launch == 1) {
		exit_watcher = getpid();
		library_at_exit(exit_sweep);
	}
	command->launched_ns = channel_launch(&command->task);
	command->event = event ? event : &command->own;
	if (!command->launched_ns)
		command->queue = NULL;
	return command->queue ? command->event : event;
}

static void command_follow(struct command *command, struct pending *pending, bool blocking)
{
	struct queue *queue = command->queue;
	*pending = (struct pending){ command->task.launch, command->launched_ns, queue,
				     .event = *command->event, .lookers = 1 };
	if (!command->own)
		driver.clRetainEvent(pending->event);
	bool awaits = pending->awaits_callback = !blocking || !pending_report(pending, CL_QUEUED);
	library_lock();
	pending->before = queue->last;
	*(queue->last ? &queue->last->after : &queue->first) = pending;
	queue->last = pending;
	library_unlock();
	bool refused = awaits && driver.clSetEventCallback(pending->event, CL_COMPLETE,
							   pending_ended, pending) != CL_SUCCESS;
	library_lock();
	pending->awaits_callback &= !refused;
	pending_drop(pending);
	if (blocking || refused)
		queue_sweep(queue, false);
}

cl_int command_end(struct command *command, cl_int status, bool blocking)
{
	if (!command->queue)
		return status;
	bool has_event = status == CL_SUCCESS && *command->event;
	struct pending *pending = has_event ? malloc(sizeof(*pending)) : NULL;
	if (pending) {
		command_follow(command, pending, blocking);
		return status;
	}
	channel_end(&(struct offload_report){ command->task.launch,
					      status ? OFFLOAD_WITHDRAWN : OFFLOAD_TIMELESS },
		    NULL);
	if (has_event && command->own)
		driver.clReleaseEvent(command->own);
	return status;
}

HOOK(clFinish, (cl_command_queue handle), (handle))
{
	cl_int status = driver.clFinish(handle);
	queue_sweep(queue_find(handle), false);
	return status;
}

// The queues are looked up first: once an event has ended, its callback may release it.
HOOK(clWaitForEvents, (cl_uint count, const cl_event *events), (count, events))
{
	struct queue *queues[8];
	size_t len = events ? MIN(count, ARRAY_LEN(queues)) : 0;
	for (size_t i = 0; i < len; i++)
		queues[i] = queue_of_event(events[count - 1 - i]);
	cl_int status = driver.clWaitForEvents(count, events);
	for (size_t i = 0; i < len; i++)
		queue_sweep(queues[i], false);
	return status;
}
