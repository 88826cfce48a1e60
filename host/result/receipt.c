#include "host/result/receipt.h"

#include "host/base/fs.h"
#include "host/base/text.h"

void receipt_deinit(struct receipt *receipt)
{
	free(receipt->failure);
	str_vec_deinit(&receipt->notes);
	ending_deinit(&receipt->ending);
	json_decref(receipt->files);
	*receipt = (struct receipt){ 0 };
}

struct err *receipt_load(struct receipt *receipt, const struct result *result)
{
	SCOPED_JSON json_t *in = NULL;
	if (access(result->receipt_path, F_OK) != 0)
		return NULL;
	SCOPED(err_release) struct err *err = json_read_object(result->receipt_path, &in);
	if (err)
		return err_new(err->kind, "%s, or remove it to get the samples without their names",
			       err->message);
	receipt->wire_bytes = json_get_count(in, "wire_bytes");
	receipt->fetched_bytes = json_get_count(in, "fetched_bytes");
	receipt->uploaded_agent_bytes = json_get_count(in, "uploaded_agent_bytes");
	receipt->stream_bytes = json_get_count(in, "stream_bytes");
	receipt->samples = json_get_count(in, "samples");
	receipt->reconnections = json_get_count(in, "reconnections");
	receipt->output_bytes = json_get_count(in, "output_bytes");
	receipt->dropped_output_bytes = json_get_count(in, "dropped_output_bytes");
	ending_from_json(&receipt->ending, json_object_get(in, "ending"));
	if (*json_get_text(in, "failure"))
		receipt->failure = str_dup(json_get_text(in, "failure"));
	size_t i;
	json_t *note;
	json_array_foreach(json_object_get(in, "notes"), i, note)
		if (json_is_string(note))
			str_vec_add(&receipt->notes, json_string_value(note));
	if (json_is_object(json_object_get(in, "files")))
		receipt->files = json_incref(json_object_get(in, "files"));
	return NULL;
}

char *receipt_text(const struct receipt *receipt)
{
	json_t *notes = json_array();
	VEC_EACH(note, &receipt->notes)
		json_array_append_new(notes, json_text(*note));
	SCOPED_JSON json_t *out = json_pack(
		"{s:I, s:I, s:I, s:o*, s:o, s:O*}", "wire_bytes", (json_int_t)receipt->wire_bytes,
		"fetched_bytes", (json_int_t)receipt->fetched_bytes, "uploaded_agent_bytes",
		(json_int_t)receipt->uploaded_agent_bytes, "failure",
		receipt->failure ? json_text(receipt->failure) : NULL, "notes", notes, "files",
		receipt->files);
	json_object_update_new(out,
			       json_pack("{s:I, s:I, s:I, s:I, s:o*}", "stream_bytes",
					 (json_int_t)receipt->stream_bytes, "samples",
					 (json_int_t)receipt->samples, "reconnections",
					 (json_int_t)receipt->reconnections, "dropped_output_bytes",
					 (json_int_t)(receipt->dropped_output_bytes & INT64_MAX),
					 "ending", ending_to_json(&receipt->ending)));
	json_object_set_new(out, "output_bytes",
			    json_integer((json_int_t)(receipt->output_bytes & INT64_MAX)));
	SCOPED_FREE char *text = mem_check(json_dumps(out, JSON_INDENT(2)));
	return str_format("%s\n", text);
}

struct err *receipt_save(const struct receipt *receipt, const struct result *result)
{
	SCOPED_FREE char *text = receipt_text(receipt);
	return fs_replace(result->receipt_path, text, strlen(text));
}

static struct short_text id_key(uint32_t id)
{
	struct short_text key;
	snprintf(key.text, sizeof(key.text), "%u", id);
	return key;
}

static void entry_set(struct receipt *receipt, uint32_t id, const char *field, const char *text)
{
	if (!receipt->files)
		receipt->files = json_object();
	json_object_set_new(receipt->files, id_key(id).text,
			    json_pack("{s:o}", field, json_text(text)));
}

static const char *entry_get(const struct receipt *receipt, uint32_t id, const char *field)
{
	return json_get_text(json_object_get(receipt->files, id_key(id).text), field);
}

void receipt_set_file(struct receipt *receipt, uint32_t id, const struct digest *digest)
{
	entry_set(receipt, id, "digest", digest_text(digest).text);
}

void receipt_set_problem(struct receipt *receipt, uint32_t id, const char *problem)
{
	entry_set(receipt, id, "problem", problem);
}

bool receipt_file(const struct receipt *receipt, uint32_t id, struct digest *digest)
{
	return digest_parse(entry_get(receipt, id, "digest"), digest);
}

const char *receipt_problem(const struct receipt *receipt, uint32_t id)
{
	return entry_get(receipt, id, "problem");
}
