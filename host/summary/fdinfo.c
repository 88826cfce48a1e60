#include "host/summary/fdinfo.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

struct unit {
	const char *name;
	uint64_t factor;
};

static const struct unit plain[] = { { "", 1 }, { 0 } };
static const struct unit times[] = {
	{ "ns", 1 }, { "", 1 }, { "us", 1000 }, { "ms", 1000000 }, { 0 }
};
static const struct unit rates[] = {
	{ "", 1 }, { "Hz", 1 }, { "KHz", 1000 }, { "MHz", 1000000 }, { 0 }
};
static const struct unit sizes[] = {
	{ "", 1 }, { "KiB", KIB }, { "MiB", MIB }, { "GiB", KIB *MIB }, { 0 }
};

// A prefix comes before those that it begins with.
static const struct key {
	const char *prefix;
	enum fdinfo_key key;
	const struct unit *units;
} keys[] = {
	{ "drm-engine-capacity-", FDINFO_CAPACITY, plain },
	{ "drm-engine-", FDINFO_BUSY_NS, times },
	{ "drm-cycles-", FDINFO_CYCLES, plain },
	{ "drm-total-cycles-", FDINFO_TOTAL_CYCLES, plain },
	{ "drm-maxfreq-", FDINFO_MAX_HZ, rates },
	{ "drm-shared-", FDINFO_SHARED_BYTES, sizes },
	{ "drm-resident-", FDINFO_RESIDENT_BYTES, sizes },
	{ "drm-memory-", FDINFO_MEMORY_BYTES, sizes },
	{ "drm-total-", FDINFO_TOTAL_BYTES, sizes },
};

static bool number_parse(const char *text, const struct unit *units, uint64_t *value)
{
	char *end;
	errno = 0;
	*value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || errno)
		return false;
	for (const struct unit *unit = units; unit->name; unit++)
		if (!strcasecmp(end + strspn(end, " \t"), unit->name))
			return !__builtin_mul_overflow(*value, unit->factor, value);
	return false;
}

static struct fdinfo_part *part_find(struct fdinfo *info, const char *name)
{
	for (size_t i = 0; i < info->parts.len; i++)
		if (str_eq(info->parts.at[i].name, name))
			return &info->parts.at[i];
	if (!*name || strlen(name) >= FDINFO_NAME_BYTES || info->parts.len == FDINFO_PARTS_MAX)
		return NULL;
	struct fdinfo_part part = { 0 };
	memcpy(part.name, name, strlen(name) + 1);
	VEC_PUSH(&info->parts, part);
	return &VEC_LAST(&info->parts);
}

static void pair_take(struct fdinfo *info, const char *name, const char *text)
{
	char *label = str_eq(name, "drm-driver")      ? info->driver
		      : str_eq(name, "drm-pdev")      ? info->slot
		      : str_eq(name, "drm-client-id") ? info->client
						      : NULL;
	if (label)
		snprintf(label, FDINFO_NAME_BYTES, "%s", text);
	ARRAY_EACH(key, keys) {
		uint64_t value;
		if (!str_starts(name, key->prefix))
			continue;
		struct fdinfo_part *part = number_parse(text, key->units, &value)
						   ? part_find(info, name + strlen(key->prefix))
						   : NULL;
		if (part) {
			part->has[key->key] = true;
			part->values[key->key] = value;
		}
		return;
	}
}

void fdinfo_update(struct fdinfo *info, const char *text)
{
	SCOPED_FREE char *copy = str_dup(text);
	for (char *rest = copy; rest;) {
		char *value = strsep(&rest, "\n");
		for (size_t len = strlen(value); len && isspace((unsigned char)value[len - 1]);)
			value[--len] = 0;
		const char *name = strsep(&value, ":");
		if (value)
			pair_take(info, name, value + strspn(value, " \t"));
	}
}

void fdinfo_deinit(struct fdinfo *info)
{
	free(info->parts.at);
	*info = (struct fdinfo){ 0 };
}

bool fdinfo_region_bytes(const struct fdinfo_part *part, uint64_t *bytes)
{
	size_t key = FDINFO_RESIDENT_BYTES;
	while (key < FDINFO_KEYS && !part->has[key])
		key++;
	*bytes = key < FDINFO_KEYS ? part->values[key] : 0;
	return key < FDINFO_KEYS;
}
