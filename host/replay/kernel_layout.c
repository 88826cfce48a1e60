#include "host/replay/kernel_layout.h"

#include "host/replay/imported.h"

static int module_compare(const void *a, const void *b)
{
	return ORDER(((const struct loaded_module *)a)->start,
		     ((const struct loaded_module *)b)->start);
}

void kernel_layout_read(struct kernel_layout *layout, const struct stream *stream)
{
	layout->text = facts_text(stream_facts(stream), IMPORT_FACT_MODULES);
	for (char *rest = layout->text, *line; (line = strsep(&rest, "\n"));) {
		uint64_t start = strtoull(line, &line, 16);
		uint64_t end = strtoull(line, &line, 16);
		if (*line && start < end)
			VEC_PUSH(&layout->modules, { start, end, line + 1 });
	}
	VEC_SORT(&layout->modules, module_compare);
}

void kernel_layout_deinit(struct kernel_layout *layout)
{
	free(layout->text);
	VEC_FREE(&layout->modules);
}

const struct loaded_module *kernel_layout_find(const struct kernel_layout *layout, uint64_t address)
{
	size_t before = VEC_COUNT_UP_TO(&layout->modules, start, address);
	const struct loaded_module *module = before ? &layout->modules.at[before - 1] : NULL;
	return module && address < module->end ? module : NULL;
}

char *kernel_layout_anchor(const struct stream *stream, uint64_t *address)
{
	SCOPED_FREE char *text = facts_text(stream_facts(stream), IMPORT_FACT_ANCHOR);
	char *name;
	*address = strtoull(text, &name, 16);
	return *address && *name ? str_dup(name + 1) : NULL;
}
