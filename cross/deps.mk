# What the build needs from the distribution. cross/packages.txt lists it by group.

.PHONY: deps deps-build

GOALS := $(or $(MAKECMDGOALS),all)

# Whether `make install` builds the agents of other architectures, which come from Debian's packages.
CROSS ?= $(if $(shell command -v apt-get),yes,no)

# `make` and `make agents` only say which packages are missing. The others install them.
DEPS_GROUPS := $(sort build \
	$(if $(filter agents deb promise-% lint test test-% fuzz bench $(if $(filter yes,$(CROSS)),install),$(GOALS)),cross) \
	$(if $(filter deb test test-%,$(GOALS)),deb) \
	$(if $(filter demo test test-% promise-% bench,$(GOALS)),demo) \
	$(if $(filter test test-% promise-% fuzz bench lint,$(GOALS)),test) \
	$(if $(filter test-all,$(GOALS)),langs) \
	$(if $(filter lint format,$(GOALS)),lint))
DEPS_MODE := $(if $(filter deps install deb demo test test-% fuzz bench lint format,$(GOALS)),install,check)
DEPS_BUILD := deps-build

deps-build:
	@sh cross/deps.sh $(DEPS_MODE) $(if $(filter deps,$(GOALS)),build cross deb demo test,$(DEPS_GROUPS))

deps: deps-build ## install the packages that building and testing need (apt, with sudo unless root)
