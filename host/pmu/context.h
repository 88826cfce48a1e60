// A target's facts as people read them.
#pragma once

#include "host/base/json.h"
#include "proto/facts.h"

// A flat object of strings and integers. It is complete after SURVEY_EVERYTHING.
json_t *context_values(struct facts facts);
