// The page's lists of names. They hold only what its samples refer to, all of it safe to show.
#pragma once

#include "host/profile/grouping.h"
#include "sonde/map.h"

struct names {
	const struct profile *profile;
	json_t *json; // an object with the lists; script/data.js describes them
	uint32_t *colours;
	uint32_t *streams; // 1 + the place of each that is listed
	struct map index;  // by grouping and key
};

// Frame 0 is the total, and object, call and task 0 are none.
void names_init(struct names *names, const struct profile *profile);
void names_deinit(struct names *names);

// Each gives the subject's place in a list, and adds it if it is new.
uint32_t names_function(struct names *names, struct subject subject);
uint32_t names_program(struct names *names, struct subject subject); // a frame too
uint32_t names_thread(struct names *names, struct subject subject);
uint32_t names_object(struct names *names, struct subject subject);
uint32_t names_call(struct names *names, struct subject subject);
// For the lists that are of labels alone.
uint32_t names_labelled(struct names *names, const char *list, enum grouping grouping,
			struct subject subject);

uint32_t names_find(const struct names *names, enum grouping grouping, uint64_t key); // 1 + place
uint32_t names_add(struct names *names, const char *list, enum grouping grouping, uint64_t key,
		   json_t *item);

// As text_safe(), for a string or for all the strings and keys within a value.
json_t *json_safe_text(const char *text);
json_t *json_safe_copy(json_t *value);
