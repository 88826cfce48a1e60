#pragma once

#include "sonde/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
