// Starts the agent anew through sudo, which must neither ask for anything nor take long.
#pragma once

// Runs `argv` with "for UID NAME" appended, which are for login_adopt(), on this process's stdin
// and stdout. It returns once that has ended. A refusal is told to the host.
void sudo_run(char *const *argv);
