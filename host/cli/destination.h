// Where -report-output sends a report. A file is replaced only once the report is whole.
#pragma once

#include "host/base/fs.h"
#include "host/cli/actions.h"

struct destination {
	const char *path;
	FILE *file;	    // NULL for stdout
	struct draft draft; // not for a device, a pipe or a link
};

#define DESTINATION_INIT \
	{ \
		.draft = DRAFT_INIT \
	}

// Changes `output`, which is for stdout, as -report-output and -report-width say.
MUST_USE struct err *destination_open(struct destination *destination,
				      const struct arguments *arguments, struct output *output);
MUST_USE struct err *destination_finish(struct destination *destination);
void destination_close(struct destination *destination);
