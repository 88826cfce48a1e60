// How the total of each node of a call tree is spread over the ranks or the hosts.
#pragma once

#include "host/profile/imbalance.h"

// The tree is the query's, of frames alone. Gives a spread for each node, with neither its subject
// nor `lowest` nor outliers. The caller frees them.
struct spread *tree_spreads(const struct profile *profile, const struct query *query,
			    const struct nodes *tree, const struct members *members);
