// Gathers the facts about this machine that the host plans from.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/vec.h"

#if defined(__x86_64__)
#define AGENT_ARCH "x86_64"
#elif defined(__aarch64__)
#define AGENT_ARCH "aarch64"
#else
#error "no name for this architecture; see docs/architecture.md"
#endif

VEC_DECLARE(survey, Pb__Fact *);

void survey_init(struct survey *survey);
void survey_deinit(struct survey *survey);
