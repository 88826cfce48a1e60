// Arithmetic on symbols: + - * /, parentheses, min(a, b) and max(a, b).
#pragma once

#include <stdbool.h>

// It gives false if the symbol has no value.
typedef bool formula_lookup(void *context, const char *symbol, double *value);

// False if the text is malformed, or a symbol has no value. A division by zero gives NaN, and so
// does all that is computed from a NaN.
bool formula_evaluate(const char *text, formula_lookup *lookup, void *context, double *value);
