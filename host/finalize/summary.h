// The summary of a run as JSON, of which every other summary is a rendering.
#pragma once

#include "host/finalize/account.h"

struct findings {
	const struct result *result;
	const struct receipt *receipt;
	const struct stream *stream;
	const struct tally *tally;
	const struct account *account;
	const struct str_vec *notes; // about names
};

json_t *summary_make(const struct findings *findings);

// What the reader must know before trusting the numbers, each with its remedy.
json_t *summary_warnings(const struct findings *findings);
