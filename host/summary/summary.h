// The summary of a run as JSON, of which every other summary is a rendering.
#pragma once

#include "host/replay/account.h"

struct findings {
	const struct result *result;
	const struct receipt *receipt;
	const struct stream *stream;
	const struct tally *tally;
	const struct account *account;
	const struct str_vec *notes; // about names
	struct builder *builder;     // finished, but for what a section adds
	bool is_rank;
};

// The stream counts what the agent sent; only the receipt knows of what was cut off later.
static inline uint64_t findings_lost_samples(const struct findings *findings)
{
	const Pb__Counters *counters = findings->stream->counters;
	uint64_t stored = findings->receipt->samples;
	uint64_t missing =
		stored - MIN(stored, findings->tally->samples + findings->tally->outdated);
	return MAX(findings->account->lost_samples,
		   missing + findings->account->ring_lost + (counters ? counters->spool_lost : 0));
}

json_t *summary_make(const struct findings *findings);

// What the reader must know before trusting the numbers, each with its remedy.
void summary_warn(json_t *summary, const struct findings *findings, const struct ending *ending);
