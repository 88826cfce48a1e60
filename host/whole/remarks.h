// What many streams say, with each thing said once. Sentences that differ only in their figures
// and in the name of their host are one remark.
#pragma once

#include "host/whole/roster.h"

struct remark {
	char *topic, *text; // as the first said it
	bool varies;
	struct u32_vec places; // of those who said it
};

// All zeros is empty.
struct remarks {
	struct remark *at;
	size_t len, cap;
	struct map index;
};

// Members come in order.
void remarks_add(struct remarks *remarks, const struct roster *roster, uint32_t place,
		 const char *topic, const char *text);
void remarks_add_all(struct remarks *remarks, const struct roster *roster, uint32_t place,
		     const json_t *texts);
void remarks_deinit(struct remarks *remarks);

// With who said it, unless all said just that. The caller frees it.
char *remark_text(const struct remark *remark, const struct roster *roster);
void remarks_append(const struct remarks *remarks, const struct roster *roster, json_t *texts);
