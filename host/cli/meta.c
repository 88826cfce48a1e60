#include "host/cli/meta.h"

#include <time.h>

json_t *meta_make(const struct arguments *arguments, const char *analysis,
		  const struct str_vec *command)
{
	char created[32];
	struct tm now;
	strftime(created, sizeof(created), "%Y-%m-%dT%H:%M:%SZ",
		 gmtime_r(&(time_t){ time(NULL) }, &now));
	json_t *words = json_array();
	VEC_EACH(word, command)
		json_array_append_new(words, json_text(*word));
	// Reports look for sources there too, from whatever folder they are run in.
	json_t *source_dirs = json_array();
	VEC_EACH(dir, &arguments->values[OPT_SOURCE_SEARCH_DIR]) {
		SCOPED_FREE char *absolute = realpath(*dir, NULL);
		json_array_append_new(source_dirs, json_text(absolute ? absolute : *dir));
	}
	return json_pack("{s:s, s:s, s:o, s:o}", "analysis", analysis, "created", created,
			 "command", words, "source_search_dirs", source_dirs);
}
