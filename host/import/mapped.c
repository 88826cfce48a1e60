#include "host/import/mapped.h"

#include <inttypes.h>

#include "host/import/recording.h"
#include "sonde/digest.h"

#define PATHS_MAX_BYTES (32 * MIB)
#define MODULES_MAX 4096
#define GENERATED_MAX_BYTES (16 * MIB)
#define NAME_MAX_BYTES 128
#define KSYMBOL_GONE 1

void mapped_deinit(struct mapped *mapped)
{
	VEC_EACH(file, &mapped->files) {
		free(file->path);
		free(file->build_id);
	}
	VEC_EACH(module, &mapped->modules)
		free(module->name);
	VEC_FREE(&mapped->files);
	VEC_FREE(&mapped->modules);
	map_deinit(&mapped->by_identity);
	buf_deinit(&mapped->generated);
	free(mapped->anchor);
}

// Gives the id of an equal file, or adds a copy of this one. 0 if there are too many.
static uint32_t mapped_file_id(struct mapped *mapped, struct recorded_file file)
{
	uint64_t numbers[] = { file.kind,
			       file.pid,
			       file.device,
			       file.inode,
			       file.generation,
			       file.is_narrow,
			       file.build_id ? XXH3_64bits(file.build_id, strlen(file.build_id))
					     : 0 };
	XXH128_hash_t hash = XXH3_128bits_withSeed(file.path, strlen(file.path),
						   XXH3_64bits(numbers, sizeof(numbers)));
	uint64_t id = map_get(&mapped->by_identity, hash.high64, hash.low64);
	if (id)
		return (uint32_t)id;
	if (mapped->files.len >= FILES_MAX || mapped->path_bytes >= PATHS_MAX_BYTES) {
		mapped->is_full = true;
		return 0;
	}
	mapped->path_bytes += strlen(file.path);
	file.path = str_dup(file.path);
	file.build_id = file.build_id ? str_dup(file.build_id) : NULL;
	id = 1 + VEC_PUSH(&mapped->files, file);
	map_claim(&mapped->by_identity, hash.high64, hash.low64)->value = id;
	return (uint32_t)id;
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/anon_hugepage", "/dev/zero", "/SYSV",
						"/memfd:" };
	ARRAY_EACH(prefix, prefixes)
		if (str_starts(path, *prefix))
			return true;
	return *path != '/';
}

// A runtime maps its jitdump only to make it known.
static bool is_jitdump(const char *path)
{
	return str_starts(path_base(path), "jit-") && str_ends(path, ".dump");
}

struct code_range mapped_add(struct mapped *mapped, const struct recorded_mapping *mapping)
{
	struct code_range range = { mapping->start, mapping->end, mapping->start, REGION(ANONYMOUS),
				    mapping->pid };
	bool is_vdso = str_eq(mapping->path, "[vdso]");
	if (!is_vdso && is_anonymous(mapping->path))
		return range;
	SCOPED_FREE char *build_id = build_id_text(mapping->build_id.at, mapping->build_id.left);
	struct recorded_file file = {
		.kind = is_vdso ? FILE_KIND(VDSO) : FILE_KIND(ELF),
		.path = (char *)mapping->path,
		.build_id = build_id,
		.device = mapping->device,
		.inode = mapping->inode,
		.generation = mapping->generation,
		.is_narrow = is_vdso && mapping->start <= UINT32_MAX,
	};
	if (is_jitdump(mapping->path)) {
		file.kind = FILE_KIND(JITDUMP);
		file.pid = mapping->pid;
		mapped_file_id(mapped, file);
		return range;
	}
	range.id = mapped_file_id(mapped, file);
	range.kind = range.id ? REGION(FILE) : REGION(UNMAPPED);
	if (range.id) {
		range.offset = is_vdso ? 0 : mapping->offset;
		range.path = mapped->files.at[range.id - 1].path;
	}
	return range;
}

// It goes into a table with a line for each, and columns parted by blanks.
static char *kernel_word(const char *text, const char *ends)
{
	char *word = str_from(text, MIN(strcspn(text, ends), NAME_MAX_BYTES));
	for (char *at = word; *at; at++)
		if (*at == '-' || (unsigned char)*at <= ' ')
			*at = '_';
	return word;
}

void mapped_add_kernel(struct mapped *mapped, const struct recorded_mapping *mapping)
{
	const char *name = path_base(mapping->path);
	if (str_starts(name, KERNEL_PATH)) {
		if (name[strlen(KERNEL_PATH)] && mapping->offset) {
			str_replace(&mapped->anchor, kernel_word(name + strlen(KERNEL_PATH), ""));
			mapped->anchor_address = mapping->offset;
		}
	} else if ((*name == '[' || strstr(name, ".ko")) && mapping->start &&
		   mapped->modules.len < MODULES_MAX) {
		VEC_PUSH(&mapped->modules, { mapping->start, mapping->end,
					     kernel_word(name + (*name == '['), ".]") });
	}
}

void mapped_add_kernel_symbol(struct mapped *mapped, struct fields body)
{
	uint64_t address = fields_u64(&body);
	fields_take(&body, sizeof(uint32_t) + sizeof(uint16_t)); // its length and type
	uint16_t flags = fields_u16(&body);
	const char *given = cursor_string(&body.in);
	if (!given || flags & KSYMBOL_GONE || mapped->generated.len >= GENERATED_MAX_BYTES)
		return;
	SCOPED_FREE char *name = kernel_word(given, "");
	buf_format(&mapped->generated, "%" PRIx64 " t %s\t[bpf]\n", address, name);
}

void mapped_touch(struct mapped *mapped, region_kind kind, uint32_t id)
{
	SCOPED_FREE char *map_path =
		kind == REGION(ANONYMOUS) ? str_format("/tmp/perf-%u.map", id) : NULL;
	if (map_path)
		id = mapped_file_id(mapped,
				    (struct recorded_file){ FILE_KIND(PERF_MAP), id, map_path });
	else if (kind == REGION(KERNEL))
		id = mapped_file_id(
			mapped, (struct recorded_file){ FILE_KIND(KALLSYMS), 0, "/proc/kallsyms" });
	else if (kind != REGION(FILE))
		return;
	if (id)
		mapped->files.at[id - 1].is_touched = true;
}
