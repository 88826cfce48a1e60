#include "host/report/command_line.h"

#include "host/base/text.h"

char *command_line_of(const json_t *summary)
{
	const json_t *imported = json_object_get(summary, "imported");
	if (imported)
		return str_dup(json_get_text(imported, "command"));
	struct buf line = { 0 };
	size_t i;
	json_t *word;
	json_array_foreach(json_object_get(summary, "command"), i, word) {
		buf_put_text(&line, i ? " " : "");
		text_put_shell_word(&line, json_is_string(word) ? json_string_value(word) : "");
	}
	return buf_take_text(&line);
}
