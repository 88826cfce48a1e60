// One file on its way from a target into the host's cache: FIND or OPEN if only its names are
// known, DIGEST, READ. Any step may turn out to be the last, since the link is the last resort.
#pragma once

#include "host/binary/search.h"
#include "host/result/cache.h"
#include "proto/control.pb-c.h"
#include "proto/link.h"

// What all transfers share.
struct depot {
	struct cache cache;
	struct search *search;	   // borrowed, as is the next
	const char *uploaded_path; // on the host; may be NULL
	int turns_fd;		   // shared with the other sessions of a fleet, or -1
	uint64_t wanted_bytes, received_bytes;
	struct buf slice;
};

enum transfer_state {
	TRANSFER_ASKS,	 // transfer_request() is due
	TRANSFER_WAITS,	 // for more replies to the same request
	TRANSFER_PARKED, // another session may be fetching it; see transfer_share()
	TRANSFER_DONE,	 // the cache has it, under `digest`
	TRANSFER_FAILED,
};

// What a session can do about a file that others of its fleet may have too.
enum share {
	SHARE_UNABLE,  // its link is down
	SHARE_IN_TURN, // fetch it if nobody else does
	SHARE_OVERDUE, // also beside one other, which is slow
};

// It begins with a `draft` of DRAFT_INIT, and either of the next two calls.
struct transfer {
	enum transfer_state state;
	Pb__FileRequest__Verb verb;
	const struct str_vec *names; // borrowed
	uint32_t file;		     // the agent's number for it, or for the one that it is near
	Pb__FileKind kind;
	char *path, *problem;
	uint64_t size, received;
	uint64_t turn; // that it holds, or 0
	bool has_stamp;
	struct digest stamp, digest;
	struct draft draft;
};

void transfer_begin(struct transfer *transfer, struct depot *depot, const Pb__File *file);

// The first of `names` that exists, as seen from the file `near`; with 0, as the agent sees it.
void transfer_seek(struct transfer *transfer, const struct str_vec *names, uint32_t near);
void transfer_deinit(struct transfer *transfer);

// In a fleet: moves on a transfer that is parked or reading, or parks it. True if its state
// changed.
bool transfer_share(struct transfer *transfer, struct depot *depot, enum share share);

// Lets others fetch its file.
void transfer_yield(struct transfer *transfer, const struct depot *depot);

// It may be repeated on a new link.
void transfer_request(const struct transfer *transfer, uint32_t number, struct link *link);

// It fails only if the host cannot store the file.
MUST_USE struct err *transfer_reply(struct transfer *transfer, struct depot *depot,
				    const Pb__FileReply *reply);
