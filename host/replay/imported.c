#include "host/replay/imported.h"

#define LISTED_BINARIES 4

bool stream_is_imported(const struct stream *stream)
{
	SCOPED_FREE char *file = facts_text(stream_facts(stream), IMPORT_FACT_FILE);
	return *file;
}

static int heavier_first(const void *left, const void *right)
{
	const struct module *a = *(const struct module *const *)left;
	const struct module *b = *(const struct module *const *)right;
	return a->own_ns != b->own_ns ? ORDER(b->own_ns, a->own_ns) : ORDER(a->serial, b->serial);
}

static void share_put(struct buf *text, uint64_t ns, uint64_t total_ns)
{
	if (total_ns)
		buf_format(text, " (%.1f%% of the CPU time)",
			   100.0 * (double)ns / (double)total_ns);
}

static void warn_of_kernel(struct str_vec *warnings, const struct modules *modules,
			   const struct module *kernel, uint64_t total_ns, const char *command)
{
	SCOPED_BUF struct buf share = { 0 };
	const char *reason = "";
	VEC_EACH(file, &modules->stream->files)
		if (file->kind == PB__FILE_KIND__FILE_KALLSYMS)
			reason = receipt_problem(modules->receipt, file->id);
	share_put(&share, kernel->own_ns, total_ns);
	VEC_PUSH(warnings,
		 str_format(
			 "the kernel's functions%s have no names, because %s; import as root on "
			 "the machine that recorded, or with -target-system and -sudo, or put its "
			 "vmlinux in a folder and run: %s",
			 buf_text(&share), *reason ? reason : kernel->problem, command));
}

static const char *reason_of(const struct modules *modules, const struct module *module)
{
	VEC_EACH(file, &modules->stream->files)
		if (str_eq(file->path, module->path) &&
		    *receipt_problem(modules->receipt, file->id))
			return receipt_problem(modules->receipt, file->id);
	return module->problem;
}

void imported_warn_of_missing(struct str_vec *warnings, const struct modules *modules,
			      uint64_t total_ns, const char *command)
{
	VEC(const struct module *) missing = { 0 };
	SCOPED_BUF struct buf text = { 0 };
	uint64_t others_ns = 0;
	VEC_EACH(module, &modules->all) {
		if ((*module)->problem && (*module)->kind == REGION(KERNEL))
			warn_of_kernel(warnings, modules, *module, total_ns, command);
		else if ((*module)->problem)
			VEC_PUSH(&missing, *module);
	}
	if (!missing.len)
		return;
	VEC_SORT(&missing, heavier_first);
	buf_put_text(&text, missing.at[0]->path);
	share_put(&text, missing.at[0]->own_ns, total_ns);
	buf_format(&text, " has no names, because %s", reason_of(modules, missing.at[0]));
	for (size_t i = 1; i < missing.len; i++) {
		others_ns += missing.at[i]->own_ns;
		if (i <= LISTED_BINARIES)
			buf_format(&text, "%s%s", i == 1 ? ". Also missing: " : ", ",
				   missing.at[i]->name);
	}
	if (missing.len > 1 + LISTED_BINARIES)
		buf_format(&text, " and %zu more", missing.len - 1 - LISTED_BINARIES);
	share_put(&text, others_ns, missing.len > 1 ? total_ns : 0);
	buf_format(&text, "; import with -target-system, or put copies in a folder and run: %s",
		   command);
	VEC_PUSH(warnings, buf_take_text(&text));
	VEC_FREE(&missing);
}
