// Brings the files that samples touch, and their debug files, into the result. Each comes from the
// cache or the host's own disk if it can, and over the link only if it must.
#pragma once

#include "host/base/console.h"
#include "host/result/receipt.h"
#include "host/session/transfer.h"
#include "sonde/map.h"

// All of this is borrowed.
struct fetch_context {
	struct link *link;
	const struct result *result;
	struct receipt *receipt;
	struct search *search;
	const char *uploaded_path; // on the host; may be NULL
	bool no_cache;		   // files go straight to the result
};

struct fetcher {
	struct fetch_context context;
	struct depot depot;
	struct map jobs;  // by the request that they wait for
	struct map asked; // files and companions that were seen before
	uint32_t next_request;
	const char *current; // the path being received, or NULL
	bool receipt_changed;
	// Since the last checkpoint: what is new in the result, and the agent's files that are done
	// with.
	struct str_vec stored_paths;
	struct u32_vec done_files;
	bool linked; // until then, requests only wait
	size_t files_wanted;
	size_t job_bytes;    // of the paths so far
	struct err *failure; // the first file that could not be stored; the others still may be
};

void fetcher_init(struct fetcher *fetcher, struct fetch_context context, struct console *console);
void fetcher_deinit(struct fetcher *fetcher);

// Sends every open request, on a link that is new.
void fetcher_resume(struct fetcher *fetcher);

// It fails only for nonsense.
MUST_USE struct err *fetcher_want(struct fetcher *fetcher, const Pb__File *file);

// For a file that no collection has announced. The receipt gets it under `id`, which is not 0.
void fetcher_want_path(struct fetcher *fetcher, uint32_t id, const char *path);
void fetcher_reply(struct fetcher *fetcher, const Pb__FileReply *reply);

// In a fleet, call it often: each file comes from one target, or if that fails from another.
void fetcher_share(struct fetcher *fetcher, enum share share);

static inline bool fetcher_is_idle(const struct fetcher *fetcher)
{
	return !fetcher->jobs.len;
}
