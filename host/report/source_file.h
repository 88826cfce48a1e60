// Finds a source file on the host, and tells whether it is still the one that was compiled.
#pragma once

#include "host/report/report.h"

// The file's lines, with tabs expanded; none if it was not found. It notes what is amiss.
void source_file_read(const struct report_request *request, uint32_t path_string,
		      uint32_t last_line, struct str_vec *lines);
