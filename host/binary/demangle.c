#include "host/binary/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "host/binary/demanglers.h"
#include "host/binary/plt.h"

#define HAVE_DECL_BASENAME 1 // or libiberty.h declares its own
#include <libiberty/demangle.h>

// The demangler's stack grows with its input.
#define MANGLED_MAX_BYTES (16 * KIB)
#define RUST_CLOSURE "{{closure}}"

struct sink {
	struct buf *text;
	jmp_buf too_long;
};

static void sink_put(const char *piece, size_t len, void *context)
{
	struct sink *sink = context;
	if (sink->text->len + len > PLAIN_MAX_BYTES)
		longjmp(sink->too_long, 1);
	buf_put(sink->text, piece, len);
}

// Legacy Rust names are valid C++ names too, so Rust goes first.
static bool demangle(struct buf *out, const char *mangled, int options)
{
	struct sink sink = { .text = out };
	if (setjmp(sink.too_long))
		return false;
	if (rust_demangle_callback(mangled, options, sink_put, &sink))
		return true;
	out->len = 0;
	return cplus_demangle_v3_callback(mangled, options | DMGL_NO_RECURSE_LIMIT, sink_put,
					  &sink);
}

// Of libiberty's ways to demangle C++, only those with a callback may be linked on any terms.
static char *demangled(const char *name, enum language language, int options)
{
	SCOPED_BUF struct buf out = { 0 };
	bool is_mangled = (str_starts(name, "_Z") || str_starts(name, "_R")) &&
			  strlen(name) <= MANGLED_MAX_BYTES;
	if (is_mangled && demangle(&out, name, options))
		return buf_take_text(&out);
	// gfortran: __module_MOD_procedure
	const char *mark = str_starts(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
	if (mark && islower((uint8_t)name[2]))
		return str_format("%.*s::%s", (int)(mark - name - 2), name + 2,
				  mark + strlen("_MOD_"));
	char *plain = language == LANGUAGE_ADA ? gnat_demangled(name) : ocaml_demangled(name);
	return plain ? plain : str_dup(name);
}

// Cuts "f.constprop.0" down to "f".
static bool clone_suffix_cut(char *name)
{
	static const struct {
		const char *word;
		bool needs_number;
	} suffixes[] = {
		{ "cold" },
		{ "localalias" },
		{ "specialized" },
		{ "constprop", true },
		{ "isra", true },
		{ "part", true },
		{ "lto_priv", true },
		{ "llvm", true },
		{ "__uniq", true },
		{ "__part", true },
		{ "eh" }, // LLVM's basic block sections
		{ "warm" },
		{ "org", true },
		{ "icf", true }, // BOLT's
	};
	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		ARRAY_EACH(suffix, suffixes) {
			if (dot == name || !str_starts(dot + 1, suffix->word))
				continue;
			const char *after = dot + 1 + strlen(suffix->word);
			if (*after ? *after == '.' &&
					     (isdigit((uint8_t)after[1]) || !suffix->needs_number)
				   : !suffix->needs_number) {
				*dot = 0;
				return true;
			}
		}
	}
	return false;
}

static char *template_arguments_dropped(const char *name)
{
	struct buf out = { 0 };
	size_t depth = 0;
	for (const char *at = name; *at; at++) {
		if (str_starts(at, "operator") && at[8] && strchr("<>-", at[8])) {
			size_t len = 8 + strspn(at + 8, "<>-=");
			buf_put(&out, at, depth ? 0 : len);
			at += len - 1;
		} else if (*at == '<' &&
			   (depth || at > name)) { // Rust's leading "<T as Trait>" stays
			buf_put_text(&out, depth++ ? "" : "<...>");
		} else if (*at == '>' && depth && at[-1] != '-') {
			depth--;
		} else if (!depth) {
			buf_put(&out, at, 1);
		}
	}
	if (!depth)
		return buf_take_text(&out);
	buf_deinit(&out);
	return str_dup(name);
}

void plain_name_init(struct plain_name *name, const char *symbol, enum language language)
{
	const char *suffix = str_ends(symbol, PLT_SUFFIX) ? PLT_SUFFIX : "";
	const char *version = strchr(symbol + (*symbol != 0), '@');
	// A Go name may hold a module's version after '@'.
	bool is_versioned = version && (*suffix || !strchr(version, '/'));
	SCOPED_FREE char *base =
		str_from(symbol, MIN(is_versioned ? (size_t)(version - symbol) : strlen(symbol),
				     PLAIN_MAX_BYTES));
	// In Go, main.cold is a function of the package main.
	name->is_clone = language != LANGUAGE_GO && clone_suffix_cut(base);
	SCOPED_FREE char *full = d_demangled(base);
	SCOPED_FREE char *brief = full ? d_brief_name(full) : demangled(base, language, 0);
	if (!full && strlen(brief) > BRIEF_BYTES)
		str_replace(&brief, template_arguments_dropped(brief));
	full = full ? full : demangled(base, language, DMGL_PARAMS | DMGL_ANSI);
	name->is_mangled = !str_eq(full, base);
	name->full = str_format("%s%s", full, suffix);
	name->brief = str_format("%s%s", brief, suffix);
}

static void closure_number(char **name, const char *closure)
{
	if (str_ends(*name, RUST_CLOSURE))
		str_replace(name,
			    str_format("%.*s%.*s", (int)(strlen(*name) - strlen(RUST_CLOSURE)),
				       *name, (int)MIN(strcspn(closure, "<"), BRIEF_BYTES),
				       closure));
}

void plain_name_of_frame(struct plain_name *name, const struct source_frame *frame)
{
	plain_name_init(name, frame->name, frame->language);
	if (frame->ordinal && !name->is_mangled) {
		str_replace(&name->brief, str_format("%s (%u)", name->brief, frame->ordinal));
		str_replace(&name->full, str_format("%s (%u)", name->full, frame->ordinal));
	}
	if (!frame->closure)
		return;
	closure_number(&name->brief, frame->closure);
	closure_number(&name->full, frame->closure);
}

void plain_name_deinit(struct plain_name *name)
{
	free(name->brief);
	free(name->full);
}
