#include "host/page/palette.h"

#include "sonde/digest.h"

#define KERNEL 0xf2998c
#define RUNTIME 0x9fbfe6
#define NOWHERE 0xc6c9cf

// For the other modules, the most sampled first.
static const uint32_t hues[] = { 0xf7bc66, 0x93d3a2, 0xe9d968, 0x7fd2d6, 0xc2b0ee,
				 0xc3d977, 0xf3aec6, 0xd9b896, 0xa9d8c8 };

static bool is_runtime(const char *module)
{
	static const char *const prefixes[] = { "libc.so", "libc-", "ld-", "libpthread", "[vdso]" };
	ARRAY_EACH(prefix, prefixes)
		if (str_starts(module, *prefix))
			return true;
	return false;
}

// Up to a third of the way to white.
static uint32_t shade(uint32_t hue, const char *name)
{
	uint32_t percent = (uint32_t)(XXH3_64bits(name, strlen(name)) % 34);
	uint32_t colour = hue;
	for (unsigned shift = 0; shift < 24; shift += 8)
		colour += (0xff - (hue >> shift & 0xff)) * percent / 100 << shift;
	return colour;
}

struct sampled_module {
	uint32_t module;
	uint64_t samples;
};

static int heat_compare(const void *left, const void *right)
{
	const struct sampled_module *a = left;
	const struct sampled_module *b = right;
	return a->samples != b->samples ? ORDER(b->samples, a->samples)
					: ORDER(a->module, b->module);
}

static uint32_t *hues_assign(const struct profile *profile)
{
	const Pb__Profile *in = profile->table;
	SCOPED_FREE struct sampled_module *order = mem_zalloc(in->n_module_name, sizeof(*order));
	uint32_t *by_module = mem_zalloc(in->n_module_name, sizeof(*by_module));
	size_t used = 0;
	for (uint32_t module = 0; module < in->n_module_name; module++)
		order[module].module = module;
	for (size_t i = 0; i < in->n_sample_stack; i++) {
		uint32_t function = in->location_function[in->stack_location[in->sample_stack[i]]];
		order[in->function_module[function]].samples++;
	}
	qsort(order, in->n_module_name, sizeof(*order), heat_compare);
	for (size_t i = 0; i < in->n_module_name; i++) {
		const char *name = profile_text(profile, in->module_name[order[i].module]);
		by_module[order[i].module] = !*name			? NOWHERE
					     : str_eq(name, "[kernel]") ? KERNEL
					     : is_runtime(name)		? RUNTIME
								: hues[used++ % ARRAY_LEN(hues)];
	}
	return by_module;
}

uint32_t *palette_make(const struct profile *profile)
{
	const Pb__Profile *in = profile->table;
	SCOPED_FREE uint32_t *by_module = hues_assign(profile);
	uint32_t *colours = mem_zalloc(in->n_function_name, sizeof(*colours));
	for (size_t function = 0; function < in->n_function_name; function++)
		colours[function] = shade(by_module[in->function_module[function]],
					  profile_text(profile, in->function_name[function]));
	return colours;
}
