// The action `context-value-list`.
#include "host/base/signals.h"
#include "host/base/text.h"
#include "host/cli/fleet.h"
#include "host/cli/request.h"
#include "host/pmu/context.h"

static void values_print(json_t *values, const struct output *output)
{
	SCOPED(table_deinit) struct table table = { 0 };
	const char *key;
	json_t *value;
	if (output->format == FORMAT_JSON) {
		json_print(values, output->file);
		return;
	}
	table_add_column(&table, "Key", CELL_TEXT, USE_KEY);
	table_add_column(&table, "Value", CELL_NUMERAL, USE_ALWAYS);
	json_object_foreach(values, key, value) {
		SCOPED_FREE char *text = json_is_string(value)
						 ? str_dup(json_string_value(value))
						 : str_format("%lld", json_integer_value(value));
		SCOPED_FREE char *line = str_format("%s: %s", key, text);
		SCOPED_FREE char *safe = text_safe(line);
		table_add_name(&table, key);
		table_add_text(&table, "%s", text);
		if (output->format == FORMAT_TEXT)
			fprintf(output->file, "%s\n", safe);
	}
	if (output->format == FORMAT_CSV)
		table_print(&table, output);
}

struct err *action_context_values(struct invocation *invocation)
{
	if (fleet_is_asked(invocation->arguments))
		return fleet_each(invocation, action_context_values);
	SCOPED(route_deinit) struct route route = { 0 };
	struct connection_options way;
	struct connection connection;
	struct output output;
	signals_defuse_writes();
	TRY(output_from_arguments(invocation->arguments, &output));
	TRY(route_choose(invocation->arguments, &route, &way));
	way.survey = SURVEY_EVERYTHING;
	struct err *err = connection_open(&connection, &way, invocation->console);
	SCOPED_JSON json_t *values = err ? NULL : context_values(connection.facts);
	connection_close(&connection, FAREWELL_QUIT);
	invocation->console->status(invocation->console, NULL);
	if (!err)
		values_print(values, &output);
	return err;
}
