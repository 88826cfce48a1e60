#include "host/export/export.h"

#include "host/page/page.h"

const struct report *const exports[] = { &export_folded, &export_html, &export_svg, NULL };
