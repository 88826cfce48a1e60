// Names that mean the same in two profiles, though builds, architectures and process ids differ.
#pragma once

#include "host/profile/query.h"

#define UNNAMED_LABEL "[unnamed code]" // of all modules that only one side has

enum side {
	SIDE_BASE,
	SIDE_NEW,
	SIDE_COUNT,
};

enum module_bond {
	BOND_NONE,
	BOND_NAME, // the other side has a module of this name
	BOND_FILE, // and of the same contents, so that addresses agree
};

struct pairing {
	const struct profile *profile;
	const struct query *query;
	enum module_bond *bonds; // for each module
};

void pairing_init(struct pairing *pairing, const struct profile *profile, const struct query *query,
		  const struct profile *other);
void pairing_deinit(struct pairing *pairing);

// Appends the name, which is not yet safe to print.
void pairing_label(const struct pairing *pairing, enum grouping grouping, struct subject subject,
		   struct buf *out);
