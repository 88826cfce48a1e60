// What decides the contents of an export: the input as a summary to redact, and as a file's path
// and its text, apart at the first newline.
#include "host/export/redact.h"
#include "host/report/command_line.h"
#include "host/report/source_rule.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *path = str_from(data, size);
	size_t path_bytes = strcspn(path, "\n");
	path[path_bytes] = 0;
	source_text_fits(source_name_of(path), data + path_bytes, size - path_bytes);

	SCOPED_JSON json_t *summary = json_loadb((const char *)data, size, 0, NULL);
	if (!json_is_object(summary))
		return 0;
	free(command_line_of(summary));
	redact_summary(summary, false);
	if (json_array_size(json_object_get(summary, "command")) > 1 ||
	    *json_get_text(json_object_get(summary, "imported"), "command"))
		abort();
	return 0;
}
