// The ELF files under the -search-dir folders, however deep, found once when first needed.
#pragma once

#include "sonde/err.h"
#include "sonde/vec.h"

struct found_file {
	char *path;
	uint64_t size;
	char *build_id;	 // in hex; may be NULL
	bool is_package; // a .dwp file
};

VEC_DECLARE(found_files, struct found_file);

struct search {
	const struct str_vec *dirs; // borrowed
	bool walked;
	struct found_files files;
};

// Fails for a folder that cannot be read.
MUST_USE struct err *search_init(struct search *search, const struct str_vec *dirs);
void search_deinit(struct search *search);

const struct found_files *search_files(struct search *search);
