#include "host/profile/name_notes.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "sonde/digest.h"

#define MANY_NOTES UINT64_MAX

// Line tables alone give a closure or an async function no more of a name than this.
static bool says_nothing(const char *name)
{
	return *name == '{' || str_starts(name, "operator()");
}

static const char *place_find(const char *name)
{
	const char *note = str_ends(name, "]") ? strrchr(name, '[') : NULL;
	bool is_place = note && note > name && note[-1] == ' ' &&
			(fnmatch("?*:[1-9]*([0-9])]", note, FNM_EXTMATCH) == 0 ||
			 fnmatch("?0x+([0-9a-f])]", note, FNM_EXTMATCH) == 0);
	return is_place ? note - 1 : NULL;
}

size_t name_bare_len(const char *name)
{
	const char *note = strstr(name, FOLDED_NOTE);
	note = note ? note : place_find(name);
	return note ? (size_t)(note - name) : strlen(name);
}

void name_put_stable(struct buf *out, const char *name)
{
	size_t len = name_bare_len(name);
	const char *line = strrchr(name + len, ':');
	bool keeps_file = says_nothing(name) && line && place_find(name) == name + len;
	buf_put(out, name, keeps_file ? (size_t)(line - name) : len);
	buf_put_text(out, keeps_file ? "]" : "");
}

// NULL if it can have none. What a compiler wrote, such as Go's wrappers, is in a file like
// "<...>".
static char *note_make(const struct builder *builder, size_t function, const char *bare)
{
	const char *file = path_base(builder_text(builder, builder->function_file.at[function]));
	uint32_t line = builder->function_line.at[function];
	uint64_t start = builder->function_start.at[function];
	if (*file && *file != '<' && line && strlen(file) <= NAME_MAX && !strchr(file, '['))
		return str_format(" [%s:%u]", file, line);
	bool is_unnamed = str_ends(bare, "{{closure}}") || str_ends(bare, ".fun");
	return is_unnamed && start ? str_format(" [0x%" PRIx64 "]", start) : NULL;
}

// `notes` goes by module and full name: the hash of the one note that they have, or MANY_NOTES.
static void function_visit(struct builder *builder, size_t function, struct map *notes,
			   bool renames)
{
	const char *name = builder_function_name(builder, function);
	if (strstr(name, FOLDED_NOTE))
		return;
	SCOPED_FREE char *bare = str_from(name, name_bare_len(name));
	SCOPED_FREE char *note = note_make(builder, function, bare);
	if (!note)
		return;
	uint64_t hash = XXH3_64bits(note, strlen(note)) | 1;
	struct map_slot *slot = map_claim(notes, builder->function_module.at[function],
					  builder->function_full.at[function]);
	slot->value = !slot->value || slot->value == hash ? hash : MANY_NOTES;
	if (!renames || (slot->value != MANY_NOTES && !says_nothing(bare)))
		return;
	SCOPED_FREE char *noted = str_format("%s%s", bare, note);
	builder->function_name.at[function] = builder_string(builder, noted);
}

void name_notes_add(struct builder *builder)
{
	SCOPED(map_deinit) struct map notes = { 0 };
	for (int renames = 0; renames < 2; renames++)
		for (size_t i = 1; i < builder->function_name.len; i++)
			function_visit(builder, i, &notes, renames);
}
