#include "proto/facts.h"

#include <ctype.h>

#include "proto/message.h"

#define NAMES_MAX 1024

char *facts_text(struct facts facts, const char *key)
{
	size_t len = strlen(key);
	for (size_t i = 0; i < facts.len; i++)
		if (facts.at[i]->key.len == len && memcmp(facts.at[i]->key.data, key, len) == 0)
			return pb_to_text(facts.at[i]->value);
	return str_dup("");
}

char *facts_trimmed(struct facts facts, const char *key_format, ...)
{
	va_list args;
	va_start(args, key_format);
	SCOPED_FREE char *key = str_vformat(key_format, args);
	va_end(args);
	char *text = facts_text(facts, key);
	for (size_t len = strlen(text); len && isspace((unsigned char)text[len - 1]);)
		text[--len] = 0;
	return text;
}

int64_t facts_number(struct facts facts, const char *key, int64_t absent)
{
	SCOPED_FREE char *text = facts_text(facts, key);
	char *end;
	int64_t number = strtoll(text, &end, 10);
	return end == text ? absent : number;
}

bool facts_probe_works(struct facts facts, const char *key)
{
	SCOPED_FREE char *text = facts_text(facts, key);
	return str_eq(text, PROBE_WORKS);
}

void facts_names(struct facts facts, const char *prefix, const char *suffix, struct str_vec *names)
{
	size_t before = strlen(prefix);
	size_t after = strlen(suffix);
	for (size_t i = 0; i < facts.len && names->len < NAMES_MAX; i++) {
		ProtobufCBinaryData key = facts.at[i]->key;
		if (key.len > before + after && memcmp(key.data, prefix, before) == 0 &&
		    memcmp(key.data + key.len - after, suffix, after) == 0 &&
		    !memchr(key.data + before, '/', key.len - before - after))
			VEC_PUSH(names, str_from(key.data + before, key.len - before - after));
	}
}

size_t pmu_stem_len(const char *name)
{
	const char *number = strrchr(name, '_');
	bool numbered = number && number[1] && !number[1 + strspn(number + 1, "0123456789")];
	return numbered ? (size_t)(number - name) : strlen(name);
}

static bool cpu_number_parse(const char **text, unsigned long *cpu)
{
	char *end;
	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return *cpu < CPUS_MAX;
}

bool cpu_list_parse(const char *text, struct u32_vec *cpus)
{
	while (*text && *text != '\n') {
		unsigned long first;
		if (!cpu_number_parse(&text, &first))
			return false;
		unsigned long last = first;
		if (*text == '-' && (text++, !cpu_number_parse(&text, &last)))
			return false;
		if (last < first || cpus->len + (last - first) >= CPUS_MAX)
			return false;
		for (unsigned long cpu = first; cpu <= last; cpu++)
			VEC_PUSH(cpus, (uint32_t)cpu);
		text += *text == ',';
	}
	return true;
}

size_t cpu_list_count(const char *text)
{
	struct u32_vec cpus = { 0 };
	size_t count = cpu_list_parse(text, &cpus) ? cpus.len : 0;
	VEC_FREE(&cpus);
	return count;
}
