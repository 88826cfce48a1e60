#include "host/cli/actions.h"

struct err *action_context_values(struct invocation *invocation)
{
	return err_new(ERR_USAGE, "this sonde has no '%s'; see 'sonde help'",
		       action_table[invocation->arguments->action].name);
}
