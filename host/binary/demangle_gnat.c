// GNAT writes Dock.Load_Ship as dock__load_ship. Ada ignores case, so capitals are the compiler's.
#include <ctype.h>
#include <fnmatch.h>

#include "host/binary/demanglers.h"
#include "sonde/buf.h"

#define DIGITS "0123456789"

static const char *const operators[][2] = {
	{ "Oabs", "abs" },    { "Oadd", "+" },	    { "Oand", "and" },	{ "Oconcat", "&" },
	{ "Odivide", "/" },   { "Oeq", "=" },	    { "Oexpon", "**" }, { "Oge", ">=" },
	{ "Ogt", ">" },	      { "Ole", "<=" },	    { "Olt", "<" },	{ "Omod", "mod" },
	{ "Omultiply", "*" }, { "One", "/=" },	    { "Onot", "not" },	{ "Oor", "or" },
	{ "Orem", "rem" },    { "Osubtract", "-" }, { "Oxor", "xor" },
};

// What follows a name, as a pattern, and what is shown for it. Others stay as they are.
static const char *const endings[][2] = {
	{ "T[KB]", "" }, // a task
	{ "TKB", "" },
	{ "[PN]", "" },		 // a protected subprogram, with and without its lock
	{ "E+([0-9])[bs]", "" }, // an entry
	{ "B+([0-9])[bs]", "'Barrier" },
	{ "SR", "'Read" },
	{ "SW", "'Write" },
	{ "SI", "'Input" },
	{ "SO", "'Output" },
};

static bool fits(const char *pattern, const char *text)
{
	return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static void component_put(struct buf *out, char *name)
{
	char *nesting = strrchr(name, 'X'); // says which packages around it are bodies
	if (nesting && !nesting[1 + strspn(nesting + 1, "bn")])
		*nesting = 0;
	// An overload's number, or a block without a name.
	const char *number = name + (str_starts(name, "B_") ? 2 : 0);
	if (!number[strspn(number, DIGITS "_")])
		return;
	if (str_eq(name, "_elabs") || str_eq(name, "_elabb")) {
		buf_put_text(out, str_eq(name, "_elabs") ? "'Elab_Spec" : "'Elab_Body");
		return;
	}
	buf_put_text(out, out->len ? "." : "");
	ARRAY_EACH(sign, operators) {
		if (str_eq(name, (*sign)[0])) {
			buf_format(out, "\"%s\"", (*sign)[1]);
			return;
		}
	}
	size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz_" DIGITS);
	ARRAY_EACH(ending, endings) {
		if (len && fits((*ending)[0], name + len)) {
			buf_put(out, name, len - (name[len - 1] == '_'));
			buf_put_text(out, (*ending)[1]);
			return;
		}
	}
	buf_put_text(out, name);
}

char *gnat_demangled(const char *symbol)
{
	bool is_library_level = str_starts(symbol, "_ada_");
	const char *name = symbol + (is_library_level ? strlen("_ada_") : 0);
	if (!islower((uint8_t)*name) || (!is_library_level && !strstr(name, "__")) ||
	    strlen(name) > KIB)
		return NULL;
	// A nested subprogram has a serial number after a dot.
	SCOPED_FREE char *copy = str_from(name, strcspn(name, ".$"));
	struct buf out = { 0 };
	for (char *at = copy, *end; at; at = end ? end + 2 : NULL) {
		end = *at ? strstr(at + 1, "__") : NULL;
		if (end)
			*end = 0;
		component_put(&out, at);
	}
	return buf_take_text(&out);
}
