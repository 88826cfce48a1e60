#include "host/binary/demanglers.h"
#include "sonde/buf.h"

#define HAVE_DECL_BASENAME 1 // or libiberty.h declares its own
#include <libiberty/demangle.h>

// The demangler recurses for each byte, and again for each reference back.
#define MANGLED_MAX_BYTES (4 * KIB)

static _Thread_local struct {
	char *input;
	size_t len, bytes_left;
} demangling;

// libiberty's own allocators may not be linked on the terms of its demanglers. These also bound the
// D demangler, which has no callback: past the budget they blank its input, so that it gives up.
void *xrealloc(void *block, size_t bytes)
{
	if (bytes > demangling.bytes_left && demangling.input)
		memset(demangling.input, 0, demangling.len);
	demangling.bytes_left -= MIN(bytes, demangling.bytes_left);
	return mem_check(realloc(block, MAX(bytes, 1)));
}

void *xmalloc(size_t bytes)
{
	return xrealloc(NULL, bytes);
}

char *d_demangled(const char *symbol)
{
	if (!str_starts(symbol, "_D") || strlen(symbol) > MANGLED_MAX_BYTES)
		return NULL;
	// LDC numbers a second copy of a function, after a dot.
	SCOPED_FREE char *input = str_from(symbol, strcspn(symbol, "."));
	demangling.input = input;
	demangling.len = strlen(input);
	demangling.bytes_left = 2 * PLAIN_MAX_BYTES;
	SCOPED_FREE char *plain = dlang_demangle(input, 0);
	demangling.input = NULL;
	return *input ? MEM_TAKE(plain) : NULL;
}

// What follows the parentheses that begin here. A template's argument may be a string.
static const char *group_skip(const char *at)
{
	size_t depth = 0;
	bool is_quoted = false;
	do {
		is_quoted ^= *at == '"';
		depth += !is_quoted && *at == '(';
		depth -= !is_quoted && *at == ')';
	} while (*++at && depth);
	return at;
}

// Parameters and "const" end each function's name, also that of one which encloses another.
static char *parameters_dropped(const char *full, bool keeps_arguments)
{
	struct buf out = { 0 };
	for (const char *at = full; *at;) {
		const char *next = *at == '(' ? group_skip(at) : at + 1;
		if (*at == '(' && (at == full || at[-1] != '!'))
			next += strcspn(next, ".");
		else if (*at == '(' && !keeps_arguments)
			buf_put_text(&out, "(...)");
		else
			buf_put(&out, at, (size_t)(next - at));
		at = next;
	}
	return buf_take_text(&out);
}

char *d_brief_name(const char *full)
{
	SCOPED_FREE char *brief = parameters_dropped(full, true);
	return strlen(brief) > BRIEF_BYTES ? parameters_dropped(full, false) : MEM_TAKE(brief);
}
