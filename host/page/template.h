// The page's markup, style and script, which the build has put together.
#pragma once

#include "sonde/buf.h"

// The title may be any bytes. The data is written in base64, so nothing in it can be markup.
void template_print(const char *title, const struct buf *data, FILE *file);
