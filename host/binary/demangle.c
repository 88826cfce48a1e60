#include "host/binary/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "host/binary/plt.h"

#define HAVE_DECL_BASENAME 1 // or libiberty.h declares its own
#include <libiberty/demangle.h>

// The demangler's stack grows with its input, and its output can double with every few bytes.
#define MANGLED_MAX_BYTES (16 * KIB)
#define PLAIN_MAX_BYTES (256 * KIB)
#define BRIEF_BYTES 60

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

// Only libiberty's callback demanglers are linked: its others are under the plain GPL.
static char *demangled(const char *name, int options)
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
	return str_dup(name);
}

// Cuts "f.constprop.0" down to "f". A Go name has dots too, but no such word ends it.
static bool clone_suffix_cut(char *name)
{
	static const char *const suffixes[] = { "cold",	      "constprop", "isra",
						"part",	      "lto_priv",  "llvm",
						"localalias", "__uniq",	   "specialized" };
	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		ARRAY_EACH(suffix, suffixes) {
			size_t len = strlen(*suffix);
			if (dot == name || strncmp(dot + 1, *suffix, len) != 0)
				continue;
			const char *after = dot + 1 + len;
			if ((*after == '.' && isdigit((uint8_t)after[1])) ||
			    (!*after && (suffix == suffixes || len > 8))) {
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

void plain_name_init(struct plain_name *name, const char *symbol)
{
	const char *suffix = str_ends(symbol, PLT_SUFFIX) ? PLT_SUFFIX : "";
	const char *version = strchr(symbol + (*symbol != 0), '@');
	// A Go name may hold a module's version after '@'.
	bool is_versioned = version && (*suffix || !strchr(version, '/'));
	SCOPED_FREE char *base =
		str_from(symbol, MIN(is_versioned ? (size_t)(version - symbol) : strlen(symbol),
				     PLAIN_MAX_BYTES));
	name->is_clone = !str_starts(base, "main.") && clone_suffix_cut(base);
	SCOPED_FREE char *full = demangled(base, DMGL_PARAMS | DMGL_ANSI);
	SCOPED_FREE char *brief = demangled(base, 0);
	if (strlen(brief) > BRIEF_BYTES)
		str_replace(&brief, template_arguments_dropped(brief));
	name->full = str_format("%s%s", full, suffix);
	name->brief = str_format("%s%s", brief, suffix);
}

void plain_name_deinit(struct plain_name *name)
{
	free(name->brief);
	free(name->full);
}
