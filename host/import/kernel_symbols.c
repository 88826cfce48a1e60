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
static void module_put(struct buf *fitted, struct kallsyms *table, const struct kernel_part *module)
{
	size_t i = VEC_COUNT_UP_TO(&table->lines, start, module->start - 1);
	if (i == table->lines.len || table->lines.at[i].start != module->start ||
	    (i && is_of_module(kallsyms_at(table, i - 1), module)))
		return;
	for (; i < table->lines.len; i++) {
		const struct kernel_symbol *symbol = kallsyms_at(table, i);
		if (symbol->start >= module->end || !is_of_module(symbol, module))
			return;
		buf_format(fitted, "%" PRIx64 " t %s\t%s\n", symbol->start, symbol->name,
			   symbol->module);
	}
}

const char *kernel_symbols_fit(struct buf *kallsyms, const struct mapped *mapped, bool may_move,
			       struct buf *fitted)
{
	SCOPED_BUF struct buf text = *kallsyms;
	SCOPED(kallsyms_deinit) struct kallsyms table = { 0 };
	*kallsyms = (struct buf){ 0 };
	kallsyms_parse(&table, cursor_over(text.at, text.len));
	if (!mapped->anchor)
		return "perf was not permitted to see where the kernel lay";
	const struct kernel_symbol *anchor = kallsyms_named(&table, mapped->anchor);
	if (!anchor)
		return "their addresses are hidden from this user";
	uint64_t slide = mapped->anchor_address - anchor->start;
	if (slide && !may_move)
		return "the recording has no build id for it, and is from another boot";
	for (size_t i = 0; i < table.lines.len; i++) {
		const struct kernel_symbol *symbol = kallsyms_at(&table, i);
		if (!symbol->module)
			buf_format(fitted, "%" PRIx64 " t %s\n", symbol->start + slide,
				   symbol->name);
	}
	for (size_t i = 0; i < mapped->modules.len && !slide; i++)
		module_put(fitted, &table, &mapped->modules.at[i]);
	buf_put(fitted, mapped->generated.at, mapped->generated.len);
	return NULL;
}
