// Brings the files that samples touch, and their debug files, into the result. Each comes from the
// cache or the host's own disk if it can, and over the link only if it must.
#pragma once

#include "host/base/console.h"
#include "host/binary/search.h"
#include "host/result/cache.h"
#include "host/result/receipt.h"
#include "proto/control.pb-c.h"
#include "proto/link.h"
#include "sonde/map.h"

// All of this is borrowed.
struct fetch_context {
	struct link *link;
	const struct result *result;
	struct receipt *receipt;
	struct search *search;
	const char *uploaded_path; // on the host; may be NULL
};

struct fetcher {
	struct fetch_context context;
	struct cache cache;
	struct map jobs;  // by the request that they wait for
	struct map asked; // files and companions that were seen before
	uint32_t next_request;
	uint64_t wanted_bytes, received_bytes;
	const char *current; // the path being received, or NULL
	bool receipt_changed;
	bool linked;	     // until then, requests only wait
	size_t job_bytes;    // of the paths so far
	struct err *failure; // the first file that could not be stored; the others still may be
	struct buf slice;
};

void fetcher_init(struct fetcher *fetcher, struct fetch_context context, struct console *console);
void fetcher_deinit(struct fetcher *fetcher);

// Sends every open request, on a link that is new.
void fetcher_resume(struct fetcher *fetcher);

// It fails only for nonsense.
MUST_USE struct err *fetcher_want(struct fetcher *fetcher, const Pb__File *file);
void fetcher_reply(struct fetcher *fetcher, const Pb__FileReply *reply);

static inline bool fetcher_is_idle(const struct fetcher *fetcher)
{
	return !fetcher->jobs.len;
}
