#include "host/report/source_rule.h"

#include <strings.h>

// libstdc++ and libc++ begin each header with it.
#define HEADER_MARK "-*- C++ -*-"
#define HEADER_MARK_WITHIN_BYTES 256

// Scripts are absent: no debug information names one, and they often hold a site's passwords.
// docs/reports.md has the same list.
// clang-format off
static const char *const extensions[] = {
	"c", "h", "i", "inc", "def",
	"cc", "cp", "cpp", "cxx", "c++", "ii", "cppm", "ixx",
	"hh", "hp", "hpp", "hxx", "h++", "inl", "ipp", "tcc", "tpp", "txx", "icc",
	"m", "mm",
	"cu", "cuh", "hip", "cl", "ispc",
	"f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08", "f18", "cuf",
	"s", "sx", "asm", "nasm",
	"rs", "go", "zig", "d", "swift", "nim", "adb", "ads", "pas", "hs", "ml", "vala", "pyx",
	"y", "yy", "ypp", "l", "ll", "lpp", "rl",
};
// clang-format on

enum source_name source_name_of(const char *real_path)
{
	const char *name = path_base(real_path);
	const char *dot = strrchr(name, '.');
	if (!dot)
		return strstr(real_path, "/c++/") ? SOURCE_NAME_BARE_HEADER : SOURCE_NAME_OTHER;
	ARRAY_EACH(extension, extensions)
		if (dot > name && strcasecmp(dot + 1, *extension) == 0)
			return SOURCE_NAME_KNOWN;
	return SOURCE_NAME_OTHER;
}

bool source_text_fits(enum source_name name, const uint8_t *text, size_t len)
{
	if (name == SOURCE_NAME_OTHER || (len && memchr(text, 0, len)))
		return false;
	return name == SOURCE_NAME_KNOWN || (len && memmem(text, MIN(len, HEADER_MARK_WITHIN_BYTES),
							   HEADER_MARK, strlen(HEADER_MARK)));
}
