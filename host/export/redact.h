// Takes out of a profile what only -arguments lets into an export: the program's arguments, and the
// command line of an exec: or shell: launcher. It comes before any format, so none can forget.
//
// A result does not record its launchers, and one may repeat its words, in any form, when it fails.
// So its words are not searched for: each text that can hold them is replaced whole.
#pragma once

#include "host/profile/query.h"
#include "host/whole/roster.h"

// Of a fleet: renames the hosts that go by a launcher's command line, and takes out why one gave no
// data. True if the streams must be merged anew, as a summary folds names into ranges and
// sentences.
bool redact_roster(struct roster *roster);

// Makes filters that name the hosts of `before` name those of `after`, its redacted merge.
void redact_filters(struct query *query, const struct profile *before, const struct profile *after);

// Sets the key "redacted" if it took anything out.
void redact_summary(json_t *summary, bool roster_was_redacted);
