// Finds a source file on the host, and tells whether it is still the one that was compiled.
#pragma once

#include "host/report/report.h"

// Files by their real paths, each once. All zeros is empty.
struct source_log {
	struct str_vec taken;
	struct str_vec refused; // as no source; with the name that led there, if that is another
};

void source_log_deinit(struct source_log *log);

// The file's lines, with tabs expanded; none if it was not found, or is no source by
// source_rule.h. It notes what is amiss.
void source_file_read(const struct report_request *request, uint32_t path_string,
		      uint32_t last_line, struct str_vec *lines);
