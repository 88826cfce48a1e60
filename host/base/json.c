#include "host/base/json.h"

#include "host/base/fs.h"
#include "host/base/text.h"

json_t *json_text(const char *text)
{
	SCOPED_FREE char *valid = text_utf8(text);
	return mem_check(json_string(valid));
}

const char *json_get_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));
	return text ? text : "";
}

uint64_t json_get_count(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));
	return value < 0 ? 0 : (uint64_t)value;
}

double json_get_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

struct err *json_read_object(const char *path, json_t **object)
{
	SCOPED_BUF struct buf text = { 0 };
	json_error_t error;
	if (!io_read_file(path, &text, 64 * MIB))
		return err_os(errno, "read %s", path);
	SCOPED_JSON json_t *value = json_loads(buf_text(&text), 0, &error);
	if (!json_is_object(value))
		return err_new(ERR_FAILED,
			       "%s is damaged (%s); restore it from a copy of the result", path,
			       value ? "it holds no object" : error.text);
	*object = MEM_TAKE(value);
	return NULL;
}

struct err *json_write(const char *path, const json_t *value)
{
	SCOPED_FREE char *text = mem_check(json_dumps(value, JSON_INDENT(2)));
	size_t len = strlen(text);
	text[len] = '\n';
	return fs_replace(path, text, len + 1);
}
