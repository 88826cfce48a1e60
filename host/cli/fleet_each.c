// One action on several targets, and one output from all of theirs.
#include "host/base/text.h"
#include "host/cli/delegation.h"
#include "host/cli/fleet.h"

static struct err *work(struct deputy *deputy, struct invocation *invocation)
{
	return ((struct delegation *)deputy->squad)->action(invocation);
}

static char *title(const struct member *member)
{
	return str_format("%s%s", member->label, member->watched ? " (watched)" : "");
}

static void targets_json_print(const struct squad *squad)
{
	json_t *targets = json_object();
	for (size_t i = 0; i < squad->members.len; i++) {
		struct member *member = &squad->members.at[i];
		const char *text = buf_text(&member->printed);
		json_t *value = member->failure
					? json_pack("{s:o}", "error", json_text(member->failure))
					: json_loads(text, 0, NULL);
		SCOPED_FREE char *name = title(member);
		SCOPED_FREE char *key = text_utf8(name);
		json_object_set_new(targets, key, value ? value : json_text(text));
	}
	SCOPED_JSON json_t *out = json_pack("{s:o}", "targets", targets);
	json_print(out, stdout);
}

// What goes before each line of a member. In CSV that is a cell, as a table would write it.
static char *prefix_make(const char *name, struct output output)
{
	if (output.format != FORMAT_CSV) {
		SCOPED_FREE char *safe = text_safe(name);
		return str_format("%s: ", safe);
	}
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED_FREE char *text = NULL;
	size_t len = 0;
	table_add_column(&table, name, CELL_TEXT, USE_KEY);
	output.file = mem_check(open_memstream(&text, &len));
	table_print(&table, &output);
	fclose(output.file);
	return str_format("%.*s%c", (int)strcspn(text, "\n"), text, output.delimiter);
}

static void lines_print(const struct squad *squad, const struct output *output)
{
	bool has_titles = false;
	for (size_t i = 0; i < squad->members.len; i++) {
		struct member *member = &squad->members.at[i];
		SCOPED_FREE char *name = title(member);
		SCOPED_FREE char *prefix = prefix_make(name, *output);
		char *rest = buf_text(&member->printed);
		if (output->format == FORMAT_CSV && *rest) {
			const char *titles = strsep(&rest, "\n");
			if (!has_titles)
				printf("Host%c%s\n", output->delimiter, titles);
			has_titles = true;
		}
		while (rest && *rest)
			printf("%s%s\n", prefix, strsep(&rest, "\n"));
	}
}

struct err *delegation_each(struct delegation *delegation,
			    struct err *(*action)(struct invocation *invocation))
{
	struct invocation *invocation = delegation->invocation;
	struct squad *squad = &delegation->squad;
	struct output output;
	delegation->work = work;
	delegation->action = action;
	squad->captures = true;
	squad->stay = false;
	TRY(output_from_arguments(invocation->arguments, &output));
	TRY(delegation_open(delegation));
	squad_finish(squad);
	if (output.format == FORMAT_JSON)
		targets_json_print(squad);
	else
		lines_print(squad, &output);
	invocation->status = squad_status(squad);
	return NULL;
}

struct err *fleet_each(struct invocation *invocation,
		       struct err *(*action)(struct invocation *invocation))
{
	SCOPED(delegation_close)
	struct delegation delegation = delegation_make(invocation, NULL, NULL);
	TRY(delegation_to_targets(&delegation));
	return delegation_each(&delegation, action);
}
