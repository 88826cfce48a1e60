#include "target-agent/uplink.h"

void uplink_init(struct uplink *uplink)
{
	link_init(&uplink->link, STDIN_FILENO, STDOUT_FILENO);
	uplink->linked = true;
	uplink->heard_ns = uplink->turn_ns = clock_now_ns();
}

void uplink_watch(const struct uplink *uplink, struct pollfd fds[UPLINK_WATCHES])
{
	link_watch(&uplink->link, fds);
	door_watch(&uplink->door, fds + 2);
}

bool uplink_receive(struct uplink *uplink, bool (*take)(void *context, const Pb__FromHost *message),
		    void *context)
{
	struct frame frame;
	enum frame_state state;
	uint64_t before = uplink->link.received_bytes;
	link_exchange(&uplink->link);
	if (uplink->link.received_bytes > before)
		uplink->heard_ns = clock_now_ns();
	while ((state = link_take(&uplink->link, &frame)) == FRAME_READY) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromHost *message =
			parcel_unpack(&parcel, &pb__from_host__descriptor, frame.body);
		if (message && !take(context, message))
			return true;
	}
	return !uplink->linked || (state == FRAME_NEED_MORE && !uplink->link.closed);
}

void uplink_drop(struct uplink *uplink)
{
	door_release_link(&uplink->door);
	link_deinit(&uplink->link);
	uplink->link = (struct link){ .closed = true };
	uplink->linked = false;
}

void uplink_adopt(struct uplink *uplink, struct call *call)
{
	link_deinit(&uplink->link);
	door_take_link(&uplink->door, call);
	uplink_init(uplink);
}

void uplink_beat(struct uplink *uplink)
{
	uint64_t now_ns = clock_now_ns();
	if (!uplink->link.out.len && now_ns - uplink->spoke_ns >= LINK_HEARTBEAT_MS * NS_PER_MS)
		LINK_SEND(&uplink->link, HEARTBEAT, heartbeat, true);
	if (uplink->link.out.len)
		uplink->spoke_ns = now_ns;
}

uint64_t uplink_silence_ns(struct uplink *uplink)
{
	uint64_t now_ns = clock_now_ns();
	// The time for which this process was itself held up says nothing of the other end.
	if (now_ns - uplink->turn_ns > UPLINK_SILENCE_NS / 2)
		uplink->heard_ns = MIN(now_ns, uplink->heard_ns + (now_ns - uplink->turn_ns));
	uplink->turn_ns = now_ns;
	return now_ns - uplink->heard_ns;
}
