// Gathers the facts about this machine that the host plans from.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/vec.h"
#include "target-agent/machine.h"

VEC_DECLARE(survey, Pb__Fact *);

void survey_init(struct survey *survey);
void survey_deinit(struct survey *survey);
