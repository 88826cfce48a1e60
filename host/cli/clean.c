// The action `clean`.
#include "host/base/signals.h"
#include "host/base/text.h"
#include "host/cli/fleet.h"
#include "host/cli/request.h"
#include "host/result/cache.h"
#include "host/session/errand.h"

struct err *action_clean(struct invocation *invocation)
{
	if (fleet_is_asked(invocation->arguments))
		return fleet_each(invocation, action_clean);
	SCOPED(route_deinit) struct route route = { 0 };
	Pb__Cleaned tally = PB__CLEANED__INIT;
	signals_defuse_writes();
	route_read(invocation->arguments, &route);
	if (!route.target_text) {
		struct cache_trim trim;
		TRY(cache_trim(&trim));
		console_note(invocation->console,
			     "removed %s files (%s) from the cache; %s that results use are kept",
			     text_count(trim.removed).text, text_bytes(trim.removed_bytes).text,
			     text_count(trim.kept).text);
		return NULL;
	}
	TRY(errand_clean(&route, invocation->console, &tally));
	console_note(invocation->console, "removed %u file%s (%s) from %s", tally.files,
		     tally.files == 1 ? "" : "s", text_bytes(tally.bytes).text,
		     target_name(&route.target));
	if (tally.collections)
		console_note(
			invocation->console,
			"warning: %u of your collections there had not finished, and go on; end "
			"each with 'sonde command reconnect' or 'sonde command cancel'",
			tally.collections);
	return NULL;
}
