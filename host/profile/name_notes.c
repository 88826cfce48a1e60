#include "host/profile/name_notes.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "sonde/digest.h"

#define RUST_CLOSURE "{{closure}}"
#define MANY_NOTES UINT64_MAX
#define LONG_NOTE_COMPONENTS 3 // as in CRATE/src/lib.rs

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

// Rust's symbols end in {{closure}} where its debug information has {closure#1} or {async_fn#0},
// and closures that nothing else tells apart end in " (2)".
static bool is_numbered(const char *bare, const char *wanted)
{
	size_t len = strlen(wanted);
	if (str_starts(bare, wanted) && fnmatch(" (+([0-9]))", bare + len, FNM_EXTMATCH) == 0)
		return true;
	if (!str_ends(wanted, RUST_CLOSURE))
		return false;
	len -= strlen(RUST_CLOSURE);
	return strncmp(bare, wanted, len) == 0 &&
	       fnmatch("{+([a-z_])#+([0-9])}", bare + len, FNM_EXTMATCH) == 0;
}

bool name_answers_to(const char *name, const char *wanted)
{
	size_t len = strlen(wanted);
	if (!len || !(str_ends(name, "]") || strchr(name, '#')))
		return false;
	SCOPED_FREE char *bare = str_from(name, name_bare_len(name));
	if (str_eq(bare, wanted) || (strchr(bare, '#') && is_numbered(bare, wanted)))
		return true;
	const char *before = FOLDED_NOTE;
	for (const char *at = name; (at = strstr(at, before)); before = " and ") {
		at += strlen(before);
		if (str_starts(at, wanted) &&
		    (str_eq(at + len, "]") || str_starts(at + len, " and ")))
			return true;
	}
	return false;
}

void name_put_stable(struct buf *out, const char *name)
{
	size_t len = name_bare_len(name);
	const char *line = strrchr(name + len, ':');
	bool keeps_file = says_nothing(name) && line && place_find(name) == name + len;
	buf_put(out, name, len);
	if (str_starts(name + len, FOLDED_NOTE))
		buf_put_text(out, " [folded]");
	if (!keeps_file)
		return;
	const char *file = path_base(name + len + strlen(" ["));
	buf_format(out, " [%.*s]", (int)(line - file), file);
}

// The last components of a path, however the compiler spelled it.
static char *path_tail(const char *path, size_t components)
{
	char *tail = str_dup(path_base(path));
	size_t ups = 0;
	for (const char *end = path_base(path); end > path && components > 1;) {
		const char *start = --end;
		while (start > path && start[-1] != '/')
			start--;
		SCOPED_FREE char *folder = str_from(start, (size_t)(end - start));
		end = start;
		if (!*folder || str_eq(folder, "."))
			continue;
		if (str_eq(folder, "..")) {
			ups++;
		} else if (ups) {
			ups--;
		} else {
			str_replace(&tail, str_format("%s/%s", folder, tail));
			components--;
		}
	}
	return tail;
}

// NULL if it can have none. Generated code, such as Go's wrappers, is in a file like "<...>".
static char *note_make(const struct builder *builder, size_t function, const char *bare,
		       size_t components)
{
	SCOPED_FREE char *file =
		path_tail(builder_text(builder, builder->function_file.at[function]), components);
	uint32_t line = builder->function_line.at[function];
	uint64_t start = builder->function_start.at[function];
	if (*file && *path_base(file) != '<' && line && strlen(file) <= NAME_MAX &&
	    !strchr(file, '['))
		return str_format(" [%s:%u]", file, line);
	bool is_unnamed = str_ends(bare, RUST_CLOSURE) || str_ends(bare, ".fun");
	return is_unnamed && start ? str_format(" [0x%" PRIx64 "]", start) : NULL;
}

// Whether the slot has now seen different notes.
static bool note_differs(struct map_slot *slot, const char *note)
{
	uint64_t hash = XXH3_64bits(note, strlen(note)) | 1;
	slot->value = !slot->value || slot->value == hash ? hash : MANY_NOTES;
	return slot->value == MANY_NOTES;
}

// `notes` has the long notes, by module and full name, and again by those and the short note.
static void function_visit(struct builder *builder, size_t function, struct map *notes,
			   bool renames)
{
	const char *name = builder_function_name(builder, function);
	if (strstr(name, FOLDED_NOTE))
		return;
	SCOPED_FREE char *bare = str_from(name, name_bare_len(name));
	SCOPED_FREE char *note = note_make(builder, function, bare, 1);
	SCOPED_FREE char *longer = note_make(builder, function, bare, LONG_NOTE_COMPONENTS);
	if (!note)
		return;
	const char *place = longer ? longer : note;
	uint64_t key = (uint64_t)builder->function_module.at[function] << 32 |
		       builder->function_full.at[function];
	bool has_namesake = note_differs(map_claim(notes, key, 0), place);
	bool needs_folders =
		note_differs(map_claim(notes, key, XXH3_64bits(note, strlen(note)) | 1), place);
	if (!renames || (!has_namesake && !says_nothing(bare)))
		return;
	SCOPED_FREE char *noted = str_format("%s%s", bare, needs_folders ? place : note);
	builder->function_name.at[function] = builder_string(builder, noted);
}

void name_notes_add(struct builder *builder)
{
	SCOPED(map_deinit) struct map notes = { 0 };
	for (int renames = 0; renames < 2; renames++)
		for (size_t i = 1; i < builder->function_name.len; i++)
			function_visit(builder, i, &notes, renames);
}
