// Puts the profiles of many streams into one.
//
// Modules of one name are one module, whatever their build or architecture, and their functions of
// one name are one function. Each build still has a module's row, which its locations point to.
#pragma once

#include "host/profile/builder.h"

// Set `builder`; the rest starts as zeros.
struct merger {
	struct builder *builder;
	struct map builds, namesake_modules, namesakes, starts, locations, sources;
	struct u32_vec module_of_build;
	// For each module and function, 1 + the last stream that had it. What is two things in one
	// stream stays two.
	struct u32_vec module_taken, function_taken;
};

// Adds all but the profile's row of streams, which must follow at once. Its times stay as they are.
void merger_add(struct merger *merger, const struct profile *profile);

// Moves each stream's times by its `stream_start_us`, and stretches them by its clock's drift.
void merger_finish(struct merger *merger, const double *drifts);
void merger_deinit(struct merger *merger);
