// Text within HTML or XML.
#pragma once

#include "sonde/buf.h"

// Takes any bytes. What a terminal would get as \xNN is written so here too.
void markup_put(struct buf *out, const char *text);
