#include "host/replay/namesakes.h"

#include "host/binary/elf_file.h"
#include "host/replay/modules.h"

#define NOTES_MAX 20

static void note_once(struct str_vec *notes, char *text)
{
	if (notes->len < NOTES_MAX && !str_vec_has(notes, text))
		VEC_PUSH(notes, text);
	else
		free(text);
}

static void other_build_warn(struct search *search, const struct stream_file *file,
			     struct str_vec *notes)
{
	const struct found_file *other = NULL;
	VEC_EACH(found, search_files(search)) {
		if (found->build_id && str_eq(found->build_id, file->build_id))
			return;
		if (!other && str_eq(path_base(found->path), path_base(file->path)))
			other = found;
	}
	if (other)
		note_once(notes,
			  str_format("skipped %s: its build id is %s, and the one that ran "
				     "had %s; give -search-dir that build",
				     other->path, other->build_id ? other->build_id : "missing",
				     file->build_id));
}

// How many of their last components are the same.
static size_t likeness(const char *a, const char *b)
{
	size_t parts = 0;
	for (size_t i = strlen(a), j = strlen(b); i && j && a[i - 1] == b[j - 1]; i--, j--)
		parts += a[i - 1] == '/';
	return parts;
}

static bool could_have_run(const char *path, const struct arch *machine)
{
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	err_destroy(elf_file_open(&file, path));
	return elf_file_section_bytes(&file, ".text").left &&
	       (!machine || file.arch == machine || (file.arch && file.arch == machine->narrow));
}

static bool are_one_build(const struct found_file *a, const struct found_file *b)
{
	return a->build_id && b->build_id && str_eq(a->build_id, b->build_id);
}

const char *namesake_choose(struct search *search, const struct stream *stream,
			    const struct stream_file *file, struct str_vec *notes)
{
	SCOPED_FREE char *machine = facts_text(stream_facts(stream), "agent.arch");
	const struct found_file *best = NULL;
	const struct found_file *rival = NULL;
	size_t best_likeness = 1;
	if (file->build_id) {
		other_build_warn(search, file, notes);
		return NULL;
	}
	VEC_EACH(found, search_files(search)) {
		size_t alike = likeness(found->path, file->path);
		if (alike < best_likeness || !could_have_run(found->path, arch_by_name(machine)))
			continue;
		if (!best || alike > best_likeness) {
			best = found;
			rival = NULL;
			best_likeness = alike;
		} else if (!are_one_build(best, found)) {
			rival = found;
		}
	}
	if (rival)
		note_once(notes,
			  str_format("skipped %s and %s: the recording has no build id that "
				     "tells which of them ran; give -search-dir only that one",
				     best->path, rival->path));
	return best && !rival ? best->path : NULL;
}

void namesakes_warn(const struct result *result, const struct stream *stream, struct str_vec *notes)
{
	SCOPED(str_vec_deinit) struct str_vec taken = { 0 };
	VEC_EACH(file, &stream->files) {
		SCOPED_FREE char *name = modules_found_name(file);
		SCOPED_FREE char *path = str_format("%s/%s", result->binaries_dir, name);
		if (!file->build_id && access(path, F_OK) == 0 && !str_vec_has(&taken, file->path))
			str_vec_add(&taken, file->path);
	}
	SCOPED_FREE char *others =
		taken.len > 1 ? str_format(" and %zu more", taken.len - 1) : NULL;
	if (taken.len)
		VEC_PUSH(notes,
			 str_format("the recording has no build id for %s%s, so a file of that "
				    "name was taken, whose names are wrong if it is another "
				    "build; record with --buildid-mmap to have that checked",
				    taken.at[0], others ? others : ""));
}
