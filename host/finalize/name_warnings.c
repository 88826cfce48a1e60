#include "host/finalize/name_warnings.h"

#include "host/base/text.h"

#define MATTERS_PERCENT 2.0
#define FEW_SAMPLES 20

static char *warning_for(const struct module *module, double share, bool matters, const char *dir)
{
	if (module->problem)
		return str_format(
			"%s (%.1f%% of the CPU time) has no names, and stacks end in it, because "
			"%s; "
			"put a copy in a folder, and run: sonde finalize -r %s -search-dir FOLDER",
			module->path, share, module->problem, dir);
	if (!matters)
		return NULL;
	if (module->kind == REGION(FILE))
		return str_format("%s lacks symbols for %.1f%% of the CPU time; put its debug file "
				  "or an unstripped build in a folder, and run: "
				  "sonde finalize -r %s -search-dir FOLDER",
				  module->name, share, dir);
	return str_format("%.1f%% of the CPU time is in %s code, which has no names", share,
			  module->name);
}

void name_warnings_add(struct str_vec *warnings, const struct modules *modules, uint64_t total_ns,
		       uint64_t samples)
{
	SCOPED_BUF struct buf dir = { 0 };
	text_put_shell_word(&dir, modules->result->dir);
	VEC_EACH(module, &modules->all) {
		double share =
			total_ns ? 100.0 * (double)(*module)->unnamed_ns / (double)total_ns : 0;
		char *warning = warning_for(*module, share,
					    share >= MATTERS_PERCENT && samples >= FEW_SAMPLES,
					    buf_text(&dir));
		if (warning)
			VEC_PUSH(warnings, warning);
	}
}
