// camlStdlib__List__map_236 up to OCaml 5.0, and camlStdlib__List.map_333 since.
#include <ctype.h>

#include "host/binary/demanglers.h"
#include "sonde/buf.h"

#define DUNE_PROGRAM "Dune__exe__" // dune wraps a program's modules in this one

// Where the modules end. Their names begin with a capital, and no function's does.
static const char *separator_find(const char *name)
{
	const char *dot = strchr(name, '.');
	const char *bar = strstr(name, "__");
	while (bar && isupper((uint8_t)bar[2]))
		bar = strstr(bar + 2, "__");
	return dot ? dot : bar;
}

// Without the compiler's serial number, which changes with every edit above the function.
static size_t unnumbered_len(const char *function)
{
	const char *bar = strrchr(function, '_');
	if (bar && bar[1] && !bar[1 + strspn(bar + 1, "0123456789")])
		return (size_t)(bar - function);
	return str_eq(function, "entry") ? strlen(function) : 0;
}

static void function_put(struct buf *out, const char *function, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		char letter = function[i];
		if (letter == '$' && i + 2 < len && isxdigit((uint8_t)function[i + 1]) &&
		    isxdigit((uint8_t)function[i + 2])) {
			letter = (char)strtoul((char[]){ function[i + 1], function[i + 2], 0 },
					       NULL, 16);
			i += 2;
		}
		buf_put(out, &letter, 1);
	}
}

char *ocaml_demangled(const char *symbol)
{
	if (!str_starts(symbol, "caml") || !isupper((uint8_t)symbol[strlen("caml")]))
		return NULL;
	const char *name = symbol + strlen("caml");
	if (str_starts(name, DUNE_PROGRAM) && isupper((uint8_t)name[strlen(DUNE_PROGRAM)]))
		name += strlen(DUNE_PROGRAM);
	const char *separator = separator_find(name);
	const char *function = separator ? separator + (*separator == '.' ? 1 : 2) : "";
	size_t len = unnumbered_len(function);
	if (!len)
		return NULL;
	struct buf out = { 0 };
	for (const char *at = name; at < separator; at++) {
		bool is_between = str_starts(at, "__");
		buf_put(&out, is_between ? "." : at, 1);
		at += is_between;
	}
	bool is_operator = *function == '$';
	buf_put_text(&out, is_operator ? ".(" : ".");
	function_put(&out, function, len);
	buf_put_text(&out, is_operator ? ")" : "");
	return buf_take_text(&out);
}
