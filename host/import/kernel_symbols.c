#include "host/import/kernel_symbols.h"

#include <elf.h>
#include <inttypes.h>

#include "host/binary/kallsyms.h"
#include "host/import/recording.h"

static struct cursor padded_take(struct fields *notes, uint32_t bytes)
{
	struct cursor part = cursor_take(&notes->in, bytes);
	cursor_take(&notes->in, MIN(-bytes % 4, notes->in.left));
	return part;
}

char *kernel_build_id(struct fields notes)
{
	while (notes.in.left) {
		uint32_t name_bytes = fields_u32(&notes);
		uint32_t id_bytes = fields_u32(&notes);
		uint32_t type = fields_u32(&notes);
		struct cursor name = padded_take(&notes, name_bytes);
		struct cursor id = padded_take(&notes, id_bytes);
		if (type == NT_GNU_BUILD_ID && name.left == sizeof("GNU") &&
		    !memcmp(name.at, "GNU", name.left))
			return build_id_text(id.at, id.left);
	}
	return NULL;
}

static bool is_of_module(const struct kernel_symbol *symbol, const struct kernel_part *module)
{
	size_t len = strlen(module->name);
	return symbol->module && *symbol->module == '[' &&
	       !strncmp(symbol->module + 1, module->name, len) && symbol->module[len + 1] == ']';
}

// Modules are placed anew at each loading, so only one that starts where it did is named.
static void module_put(struct buf *fitted, const struct kallsyms *table,
		       const struct kernel_part *module)
{
	size_t i = VEC_COUNT_UP_TO(&table->symbols, start, module->start - 1);
	const struct kernel_symbol *symbols = table->symbols.at;
	if (i == table->symbols.len || symbols[i].start != module->start ||
	    (i && is_of_module(&symbols[i - 1], module)))
		return;
	for (; i < table->symbols.len && symbols[i].start < module->end &&
	       is_of_module(&symbols[i], module);
	     i++)
		buf_format(fitted, "%" PRIx64 " t %s\t%s\n", symbols[i].start, symbols[i].name,
			   symbols[i].module);
}

const char *kernel_symbols_fit(struct buf *kallsyms, const struct mapped *mapped, bool may_move,
			       struct buf *fitted)
{
	SCOPED(kallsyms_deinit) struct kallsyms table = { *kallsyms };
	const struct kernel_symbol *anchor = NULL;
	*kallsyms = (struct buf){ 0 };
	kallsyms_parse(&table);
	if (!mapped->anchor)
		return "perf was not permitted to see where the kernel lay";
	VEC_EACH(symbol, &table.symbols)
		if (!symbol->module && str_eq(symbol->name, mapped->anchor))
			anchor = symbol;
	if (!anchor)
		return "their addresses are hidden from this user";
	uint64_t slide = mapped->anchor_address - anchor->start;
	if (slide && !may_move)
		return "the recording has no build id for it, and is from another boot";
	VEC_EACH(symbol, &table.symbols)
		if (!symbol->module)
			buf_format(fitted, "%" PRIx64 " t %s\n", symbol->start + slide,
				   symbol->name);
	for (size_t i = 0; i < mapped->modules.len && !slide; i++)
		module_put(fitted, &table, &mapped->modules.at[i]);
	buf_put(fitted, mapped->generated.at, mapped->generated.len);
	return NULL;
}
