// The parts of the man page and of the completion scripts that are made from sonde's tables.
#pragma once

void manual_actions_print(void);
void manual_options_print(void);
void manual_targets_print(void);
void manual_knobs_print(void);
void manual_suffixes_print(void);
void manual_ignored_print(void);

// The shell function `_sonde_table`.
void completion_table_print(void);
// The same words, as lines of "KEY WORD".
void completion_list_print(void);
