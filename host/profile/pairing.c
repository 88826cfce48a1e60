#include "host/profile/pairing.h"

#include "host/profile/name_notes.h"
#include "sonde/digest.h"
#include "sonde/map.h"

static struct map_slot *text_slot(struct map *map, const struct profile *profile, uint32_t string,
				  enum module_bond bond)
{
	const char *text = profile_text(profile, string);
	XXH128_hash_t hash = XXH3_128bits_withSeed(text, strlen(text), bond);
	struct map_slot *slot = map_claim(map, hash.high64, hash.low64);
	slot->value = slot->value ? slot->value : 1;
	return slot;
}

void pairing_init(struct pairing *pairing, const struct profile *profile, const struct query *query,
		  const struct profile *other)
{
	enum {
		IN_OTHER = 2
	};
	const Pb__Profile *in = profile->table;
	SCOPED(map_deinit) struct map known = { 0 };
	*pairing = (struct pairing){ profile, query,
				     mem_zalloc(in->n_module_name, sizeof(*pairing->bonds)) };
	for (size_t i = 0; i < other->table->n_module_name; i++) {
		text_slot(&known, other, other->table->module_name[i], BOND_NAME)->value = IN_OTHER;
		text_slot(&known, other, other->table->module_stored[i], BOND_FILE)->value =
			IN_OTHER;
	}
	for (size_t i = 0; i < in->n_module_name; i++) {
		if (in->module_stored[i] &&
		    text_slot(&known, profile, in->module_stored[i], BOND_FILE)->value == IN_OTHER)
			pairing->bonds[i] = BOND_FILE;
		else if (text_slot(&known, profile, in->module_name[i], BOND_NAME)->value ==
			 IN_OTHER)
			pairing->bonds[i] = BOND_NAME;
	}
}

void pairing_deinit(struct pairing *pairing)
{
	free(pairing->bonds);
}

// Code with no symbol has only its address for a name. That says nothing about another build, so
// there all such code of a module counts as one.
static void function_label(const struct pairing *pairing, struct subject subject, struct buf *out)
{
	const Pb__Profile *in = pairing->profile->table;
	uint32_t function = in->location_function[subject.location];
	uint32_t module = profile_location_module(pairing->profile, subject.location);
	const char *name = profile_text(pairing->profile, in->function_name[function]);
	if (name[name_bare_len(name)])
		name_put_stable(out, name);
	else if (pairing->bonds[module] == BOND_FILE ||
		 (!str_starts(name, "func@0x") && !str_eq(name, "[unknown]")))
		grouping_label(pairing->profile, GROUP_FUNCTION, subject, out);
	else if (pairing->bonds[module] == BOND_NAME && in->module_name[module])
		buf_format(out, "[unnamed code in %s]",
			   profile_text(pairing->profile, in->module_name[module]));
	else
		buf_put_text(out, UNNAMED_LABEL);
}

void pairing_label(const struct pairing *pairing, enum grouping grouping, struct subject subject,
		   struct buf *out)
{
	const struct profile *profile = pairing->profile;
	if (grouping == GROUP_SOURCE_LINE || grouping == GROUP_ADDRESS) {
		grouping_label(profile,
			       grouping == GROUP_ADDRESS ? GROUP_MODULE : GROUP_SOURCE_FILE,
			       subject, out);
		if (!grouping_names(profile, grouping, subject).number)
			return;
		buf_put_text(out, ":");
	}
	if (grouping == GROUP_FUNCTION)
		function_label(pairing, subject, out);
	else if (grouping == GROUP_THREAD)
		buf_put_text(out,
			     profile_text(profile, profile->table->thread_name[subject.thread]));
	else
		grouping_label(profile, grouping, subject, out);
}
