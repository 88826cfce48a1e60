// The exports that people look at.
#pragma once

#include "host/report/report.h"

extern const struct report export_html, export_svg;
