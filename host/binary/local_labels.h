// NASM writes a label `.loop` in the function `kernel` as a symbol `kernel.loop`, and one in a
// macro as `..@12.loop`. Neither begins a function.
#pragma once

#include "host/binary/symbols.h"

// Removes such labels. Call it before aliases are merged, since any alias may be the owner. An
// owner that has a size covers its labels anyway.
void local_labels_drop(struct symbols *symbols);
