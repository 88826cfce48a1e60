// Columns that several reports share.
#pragma once

#include "host/report/report.h"

#define ROW_NONE SIZE_MAX // stands for a row with no weight

// False where only events were sampled, so that a column of CPU time would be a false 0.
static inline bool profile_has_cpu_time(const struct profile *profile)
{
	return profile->table->n_sample_stack || !profile->table->n_event_name;
}

// Titled "CPU Time", or with a suffix "CPU Time:Total".
void metric_column_add(struct table *table, const struct profile *profile, uint32_t metric,
		       const char *suffix, enum column_use use);

// The part of a wait's metric that is estimated. It follows that metric's column.
void estimated_column_add(struct table *table, const struct profile *profile,
			  const struct query *query, uint32_t metric, const char *suffix);

// The four columns of CPU time, and one for each event that the rows weigh.
void weight_columns_add(struct table *table, const struct profile *profile,
			const struct query *query, const struct nodes *rows);
void weight_cells_add(struct table *table, const struct profile *profile, const struct nodes *rows,
		      size_t row);

// The columns that describe a function.
#define FUNCTION_COLUMNS 4
void function_columns_add(struct table *table);
void function_cells_add(struct table *table, const struct profile *profile, uint32_t function);

void buf_cell_add(struct table *table, struct buf *text); // takes the text
void label_cell_add(struct table *table, const struct profile *profile, enum grouping grouping,
		    struct subject subject);

// A node of a tree, where a line or an address also needs its file or its function, and a
// thread its host.
void frame_label(const struct profile *profile, const struct node *node, struct buf *out);
void frame_cell_add(struct table *table, const struct profile *profile, const struct node *node);
void frame_details_add(struct table *table, const struct profile *profile, const struct node *node);
