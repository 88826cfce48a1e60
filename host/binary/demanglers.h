// The languages that demangle.c does not read itself. Each function gives a name for the caller to
// free, or NULL if the symbol is not of its language.
#pragma once

#include "sonde/base.h"

// A demangler's output can double with every few bytes of its input.
#define PLAIN_MAX_BYTES (256 * KIB)

// A longer short name loses its template arguments.
#define BRIEF_BYTES 60

char *d_demangled(const char *symbol);
// From what the above gave.
char *d_brief_name(const char *full);

char *ocaml_demangled(const char *symbol);

// Many C names have the form of GNAT's, so the caller has to know that the code is Ada's.
char *gnat_demangled(const char *symbol);
