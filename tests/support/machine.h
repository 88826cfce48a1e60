// The machines of tests/machines, as facts.
#pragma once

#include "host/pmu/machine.h"

struct saved_machine {
	VEC(Pb__Fact *) list;
	struct facts facts;
	struct machine machine;
};

// `name` may be NULL. The lines of `changes` have the file's form, and take the place of its facts.
// Unless they say otherwise, the user is root and every probe works.
void saved_machine_init(struct saved_machine *saved, const char *name, const char *changes);
void saved_machine_deinit(struct saved_machine *saved);

#define SAVED_MACHINE(variable, name, changes) \
	SCOPED(saved_machine_deinit) struct saved_machine variable; \
	saved_machine_init(&variable, name, changes)
