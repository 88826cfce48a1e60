# What the build needs from the distribution. cross/packages.txt lists it by group.

.PHONY: deps deps-build

GOALS := $(or $(MAKECMDGOALS),all)

# `make demo`, `make test` and `make lint` install what is missing. The others only say what that is.
DEPS_GROUPS := $(sort build \
	$(if $(filter agents lint test test-% fuzz bench,$(GOALS)),cross) \
	$(if $(filter demo test test-% bench,$(GOALS)),demo) \
	$(if $(filter test test-% fuzz bench lint,$(GOALS)),test) \
	$(if $(filter lint format,$(GOALS)),lint))
DEPS_MODE := $(if $(filter deps demo test test-% fuzz bench lint format,$(GOALS)),install,check)
DEPS_BUILD := deps-build

deps-build:
	@sh cross/deps.sh $(DEPS_MODE) $(if $(filter deps,$(GOALS)),build cross demo test,$(DEPS_GROUPS))

deps: deps-build ## install the packages that building and testing need (apt, with sudo unless root)
