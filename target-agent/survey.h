// Gathers the facts about this machine that the host plans from.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/vec.h"
#include "target-agent/machine.h"

VEC_DECLARE(survey, Pb__Fact *);

// `topics` has bits of enum survey_topic.
void survey_gather(struct survey *survey, unsigned topics);
void survey_deinit(struct survey *survey);

// For the files that gather a topic. A file's fact has its path as key, and holds its beginning.
void survey_add(struct survey *survey, const char *key, const char *value);
void survey_add_number(struct survey *survey, const char *key, uint64_t value);
bool survey_add_file(struct survey *survey, const char *path);
void survey_add_files(struct survey *survey, const char *pattern);

// The value of a "probe.*" fact, from what perf_open() has just returned.
const char *survey_verdict(int fd);

void survey_pmus(struct survey *survey, bool may_open);
void survey_pmus_named(struct survey *survey, const char *pattern);
void survey_gpus(struct survey *survey, bool with_pmus);
void survey_tracepoints(struct survey *survey);
void survey_system(struct survey *survey);
