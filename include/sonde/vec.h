// A typed, growing array. All zeros is the empty vector. Growth moves the items.
#pragma once

#include "sonde/base.h"

#define VEC(type) \
	struct { \
		type *at; \
		size_t len, cap; \
	}
#define VEC_DECLARE(name, type) \
	struct name { \
		type *at; \
		size_t len, cap; \
	}

static inline void *vec_grow(void *items, size_t *cap, size_t need, size_t item_bytes)
{
	if (items && need <= *cap)
		return items;
	*cap = MAX(MAX(need, *cap * 2), 4);
	return mem_resize(items, *cap, item_bytes);
}

#define VEC_RESERVE(vec, need) \
	((vec)->at = vec_grow((vec)->at, &(vec)->cap, need, sizeof(*(vec)->at)))

// Appends one item, and gives its index.
#define VEC_PUSH(vec, ...) \
	({ \
		__typeof__(*(vec)->at) pushed_ = __VA_ARGS__; \
		VEC_RESERVE(vec, (vec)->len + 1); \
		(vec)->at[(vec)->len] = pushed_; \
		(vec)->len++; \
	})

#define VEC_LAST(vec) ((vec)->at[(vec)->len - 1])
#define VEC_EACH(item, vec) \
	for (__typeof__((vec)->at[0]) *item = (vec)->at; \
	     (vec)->len && (item) < (vec)->at + (vec)->len; (item)++)
#define VEC_SORT(vec, compare) \
	((vec)->len > 1 ? qsort((vec)->at, (vec)->len, sizeof(*(vec)->at), compare) : (void)0)
#define VEC_FREE(vec) (free((vec)->at), (vec)->at = NULL, (vec)->len = (vec)->cap = 0)

// In a vector sorted by `field`: how many items have a field of at most `key`.
#define VEC_COUNT_UP_TO(vec, field, key) \
	({ \
		size_t low_ = 0; \
		size_t high_ = (vec)->len; \
		while (low_ < high_) { \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->at[middle_].field <= (key)) \
				low_ = middle_ + 1; \
			else \
				high_ = middle_; \
		} \
		low_; \
	})

VEC_DECLARE(u32_vec, uint32_t);
VEC_DECLARE(u64_vec, uint64_t);

// Strings that the vector owns.
VEC_DECLARE(str_vec, char *);

static inline void str_vec_deinit(struct str_vec *vec)
{
	VEC_EACH(text, vec)
		free(*text);
	VEC_FREE(vec);
}

static inline void str_vec_add(struct str_vec *vec, const char *text)
{
	VEC_PUSH(vec, str_dup(text));
}

static inline bool str_vec_has(const struct str_vec *vec, const char *text)
{
	VEC_EACH(item, vec)
		if (str_eq(*item, text))
			return true;
	return false;
}

// Appends the non-empty pieces of `text` between any of the `separators`.
static inline void str_vec_split(struct str_vec *vec, const char *text, const char *separators)
{
	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t len = strcspn(text, separators);
		VEC_PUSH(vec, str_from(text, len));
		text += len;
	}
}

// The vector as a NULL-terminated array, valid until it changes.
static inline char **str_vec_argv(struct str_vec *vec)
{
	VEC_RESERVE(vec, vec->len + 1);
	vec->at[vec->len] = NULL;
	return vec->at;
}
