// describe <TEMPLATE: copies it, with each line that ends in a marker replaced by that part.
#include "cross/package/describe.h"

#include "sonde/base.h"

static const struct part {
	const char *marker;
	void (*print)(void);
} parts[] = {
	{ "@ACTIONS@\n", manual_actions_print }, { "@OPTIONS@\n", manual_options_print },
	{ "@TARGETS@\n", manual_targets_print }, { "@KNOBS@\n", manual_knobs_print },
	{ "@IGNORED@\n", manual_ignored_print }, { "@TABLE@\n", completion_table_print },
	{ "@LIST@\n", completion_list_print },	 { "@SUFFIXES@\n", manual_suffixes_print },
};

void mem_exhausted(void)
{
	abort();
}

int main(void)
{
	SCOPED_FREE char *line = NULL;
	for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
		size_t i = 0;
		while (i < ARRAY_LEN(parts) && !str_ends(line, parts[i].marker))
			i++;
		if (i < ARRAY_LEN(parts))
			parts[i].print();
		else
			fputs(line, stdout);
	}
	return fflush(stdout) != 0 || ferror(stdout);
}
