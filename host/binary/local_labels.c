#include "host/binary/local_labels.h"

#include "sonde/digest.h"
#include "sonde/map.h"

#define NAME_MAX_BYTES 1024 // bounds the work on a hostile table

static uint64_t name_hash(const char *name, size_t len)
{
	return XXH3_64bits(name, len);
}

// The first dot after `from` that may end an owner's name; NULL if there is none.
static const char *dot_after(const struct symbol *label, const char *from)
{
	size_t len = strnlen(label->name, NAME_MAX_BYTES);
	size_t at = (size_t)(from - label->name) + 1;
	return label->binding_rank && at < len ? memchr(from + 1, '.', len - at) : NULL;
}

static void names_add(struct map *names, const struct symbol_vec *symbols)
{
	VEC_EACH(symbol, symbols) {
		uint64_t hash = name_hash(symbol->name, strnlen(symbol->name, NAME_MAX_BYTES));
		map_claim(names, hash, 0)->value = true;
	}
}

static bool is_local(const struct symbol *label, const struct symbols *symbols, struct map *names)
{
	if (str_starts(label->name, "..@"))
		return true;
	for (const char *dot = label->name; (dot = dot_after(label, dot));) {
		if (!names->len) // most files never need their names read
			names_add(names, &symbols->labels);
		if (map_get(names, name_hash(label->name, (size_t)(dot - label->name)), 0))
			return true;
	}
	return false;
}

void local_labels_drop(struct symbols *symbols)
{
	SCOPED(map_deinit) struct map names = { 0 };
	size_t kept = 0;
	VEC_EACH(label, &symbols->labels)
		if (!is_local(label, symbols, &names))
			symbols->labels.at[kept++] = *label;
	symbols->labels.len = kept;
}
