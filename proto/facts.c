#include "proto/facts.h"

#include <ctype.h>

#include "proto/message.h"

char *facts_text(struct facts facts, const char *key)
{
	size_t len = strlen(key);
	for (size_t i = 0; i < facts.len; i++)
		if (facts.at[i]->key.len == len && memcmp(facts.at[i]->key.data, key, len) == 0)
			return pb_to_text(facts.at[i]->value);
	return str_dup("");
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
