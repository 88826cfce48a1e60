#include "host/export/export.h"

const struct report *const exports[] = { &export_folded, NULL };
