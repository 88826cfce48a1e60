#include "host/replay/name_warnings.h"

#include "host/base/text.h"
#include "host/replay/imported.h"

#define MATTERS_PERCENT 2.0
#define FEW_SAMPLES 20

struct weigher {
	uint64_t total_ns;
	bool enough_samples;
	char *command; // that mends a missing file
};

static double share_of(const struct weigher *weigher, uint64_t ns)
{
	return weigher->total_ns ? 100.0 * (double)ns / (double)weigher->total_ns : 0;
}

static bool matters(const struct weigher *weigher, uint64_t ns)
{
	return weigher->enough_samples && share_of(weigher, ns) >= MATTERS_PERCENT;
}

static char *warning_for(const struct weigher *weigher, const struct module *module)
{
	double unnamed = share_of(weigher, module->unnamed_ns);
	if (module->kind == REGION(KERNEL) && module->problem)
		return str_format(
			"the kernel's functions (%.1f%% of the CPU time) have no names, because "
			"%s; add -sudo, log in as root, lower "
			"kernel.kptr_restrict there, or put its vmlinux in a folder and run: %s",
			unnamed, module->problem, weigher->command);
	if (module->problem)
		return str_format("%s (%.1f%% of the CPU time) has no names, and stacks end in it, "
				  "because %s; put a copy in a folder, and run: %s",
				  module->path, unnamed, module->problem, weigher->command);
	if (module->binary.flaw && (module->unnamed_ns || matters(weigher, module->own_ns)))
		return str_format("%s (%.1f%% of the CPU time) lacks names or lines, because %s; "
				  "put a whole copy or its debug files in a folder, and run: %s",
				  module->name, share_of(weigher, module->own_ns),
				  module->binary.flaw, weigher->command);
	if (!matters(weigher, module->unnamed_ns) || module->kind == REGION(ANONYMOUS))
		return NULL;
	if (module->kind == REGION(FILE))
		return str_format("%s lacks symbols for %.1f%% of the CPU time; put its debug file "
				  "or an unstripped build in a folder, and run: %s",
				  module->name, unnamed, weigher->command);
	return str_format("%.1f%% of the CPU time is in %s code that has no names, perhaps because "
			  "it came and went too quickly; profile a longer run",
			  unnamed, module->name);
}

void name_warnings_add(struct str_vec *warnings, const struct modules *modules, uint64_t total_ns,
		       uint64_t samples)
{
	SCOPED_BUF struct buf command = { 0 };
	buf_put_text(&command, "sonde finalize -r ");
	text_put_shell_word(&command, modules->result->dir);
	buf_put_text(&command, " -search-dir FOLDER");
	struct weigher weigher = { total_ns, samples >= FEW_SAMPLES, buf_text(&command) };
	uint64_t unnamed_jit_ns = 0;
	bool is_imported = stream_is_imported(modules->stream);
	if (is_imported)
		imported_warn_of_missing(warnings, modules, total_ns, weigher.command);
	VEC_EACH(module, &modules->all) {
		char *warning =
			is_imported && (*module)->problem ? NULL : warning_for(&weigher, *module);
		if (warning)
			VEC_PUSH(warnings, warning);
		unnamed_jit_ns += (*module)->kind == REGION(ANONYMOUS) ? (*module)->unnamed_ns : 0;
	}
	const struct jit_names *jit = &modules->jit_names;
	if (jit->is_cut)
		str_vec_add(warnings,
			    "a jitdump is cut short or damaged, so later code has names "
			    "only from a perf map; have the runtime write one too, or let it "
			    "exit by itself");
	if (jit->is_short)
		str_vec_add(warnings, "some names of generated code did not fit the spool; keep a "
				      "controller connected, or give -target-tmp-dir more room");
	if (jit->unreadable)
		VEC_PUSH(warnings,
			 str_format("%s entries of a perf map or jitdump are damaged, and their "
				    "code has no names; check what writes to that file",
				    text_count(jit->unreadable).text));
	if (matters(&weigher, unnamed_jit_ns))
		VEC_PUSH(
			warnings,
			str_format("%.1f%% of the CPU time is in generated code that has no names; "
				   "make its runtime write a perf map: node --perf-basic-prof, "
				   "python3 -X perf, or java -XX:+UnlockDiagnosticVMOptions "
				   "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
				   share_of(&weigher, unnamed_jit_ns)));
}
