// Which files of the host count as source. Debug information can name any file, and cannot change a
// file's real name or its contents, so only those two decide.
#pragma once

#include "sonde/base.h"

enum source_name {
	SOURCE_NAME_OTHER,
	SOURCE_NAME_KNOWN,	// its extension is that of a compiled language
	SOURCE_NAME_BARE_HEADER // no extension, below a folder "c++", as <vector> is
};

// `real_path` holds no link and no "..". A file of SOURCE_NAME_OTHER is not even to be opened.
enum source_name source_name_of(const char *real_path);

bool source_text_fits(enum source_name name, const uint8_t *text, size_t len);
