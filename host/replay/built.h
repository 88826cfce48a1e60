// Reads back what a builder holds.
#pragma once

#include "host/profile/builder.h"

static inline const char *builder_text(const struct builder *builder, uint32_t string)
{
	return (const char *)builder->strings.at + string;
}

static inline const char *builder_function_name(const struct builder *builder, size_t function)
{
	return builder_text(builder, builder->function_name.at[function]);
}

static inline const char *builder_function_module(const struct builder *builder, size_t function)
{
	return builder_text(builder,
			    builder->module_name.at[builder->function_module.at[function]]);
}

static inline uint32_t builder_leaf_function(const struct builder *builder, uint32_t stack)
{
	return builder->location_function.at[builder->stack_location.at[stack]];
}
