// A process for each of many targets, under one lead. So a login that hangs can be ended, no
// target takes another's descriptors, and each runs the same code as it would alone.
#pragma once

#include <sys/resource.h>

#include "host/fleet/dispatch.h"
#include "host/fleet/prompts.h"

enum member_state {
	MEMBER_WAITING, // for one of the places that -fan-out allows
	MEMBER_BUSY,	// in its place
	MEMBER_READY,	// it has given that up, and goes on
	MEMBER_DONE,
};

// It owns its texts.
struct member {
	char *target; // as -target-system takes it; NULL if its stream's ticket has it
	char *label;
	char *host_name; // the target's own, once it is ready
	uint32_t stream;
	bool watched;
	bool implied;	     // this machine, though the user did not name it
	bool keeps_terminal; // and stdin too, if it is the only one that runs the program

	enum member_state state;
	pid_t pid;
	int fd, capture_fd;
	struct booth booth;
	uint64_t started_ns, alive_ns, ready_ns;
	struct standing standing;
	char *failure;
	struct buf printed; // to stdout, if the squad captures that
};

// A member as it sees itself.
struct deputy {
	struct console console; // first, so that its callbacks can find the rest
	struct squad *squad;
	struct member *member;
	uint64_t alive_ns;
	bool muted; // its notes were given by the lead
};

struct squad {
	struct console *console;
	void (*error)(struct console *console, const char *text); // shown even where notes are not
	struct err *(*work)(struct deputy *deputy); // what each member does, in its process
	void *context;
	bool captures;
	bool stay; // members become ready, and all live at once

	VEC(struct member) members;
	size_t runners; // the members that are not watched; they come first
	size_t fan_out, next, counts[MEMBER_DONE + 1];
	int turns_fd;
	uint64_t note_turn;
	struct rlimit descriptors; // as they were
	struct known_answers answers;
};

// The members that the values of -target-system and -watch name, or those of a result's live
// streams.
MUST_USE struct err *squad_from_targets(struct squad *squad, const struct str_vec *to_run,
					const struct str_vec *to_watch);
MUST_USE struct err *squad_from_streams(struct squad *squad, const struct result *result);

// Gives a member that goes by a command its host name, unless another has that too.
void squad_relabel(struct squad *squad);

// Set the first six, and add the members, before this.
MUST_USE struct err *squad_open(struct squad *squad, size_t fan_out);

// Ends the members that still run. It also does for one that was never opened.
void squad_close(struct squad *squad);

// Starts members, and waits a moment for them or for `fd`, which may be -1.
void squad_step(struct squad *squad, int fd);

static inline bool squad_is_done(const struct squad *squad)
{
	return squad->counts[MEMBER_DONE] == squad->members.len;
}

// One program that runs beside watched machines keeps its output as it is.
static inline bool squad_labels_output(const struct squad *squad)
{
	return squad->runners > 1 || squad->members.len == 1;
}

// Steps until then, and shows how far it is.
void squad_finish(struct squad *squad);

// Ends a member, and says why. It takes over `why`.
void squad_dismiss(struct squad *squad, struct member *member, char *why);

// Speaks between the lines of the members' programs.
PRINTF_LIKE(2, 3) void squad_note(const struct squad *squad, const char *format, ...);

// "a, b, c and 5 more": those that are not done, and fit the description. The caller frees it.
char *squad_names(const struct squad *squad, bool (*fits)(const struct member *member));

// In the process that was just forked for the member.
_Noreturn void deputy_run(struct squad *squad, struct member *member, pid_t lead);

// The member's standing goes along.
void deputy_tell(const struct deputy *deputy, enum dispatch_kind kind, const char *text);

#define DEPUTY_DISMISSAL SIGUSR1
