# `make help` lists the targets. Everything that is made goes under $(BUILD).

PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
WERROR ?=

.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:
.PHONY: all agents demo clean help FORCE

all: $(BUILD)/sonde ## build sonde, with the agent for this machine inside

include cross/deps.mk

quiet = $(if $(V),,@printf '  %-7s %s\n' '$(1)' '$(2)';)

# Rewrites $@ only if its text changes, so that what depends on it is rebuilt only then.
remember = @mkdir -p $(@D); printf '%s\n' '$(subst ','\'',$(1))' >$@.new; \
	if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

GEN := $(BUILD)/gen
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers -Wno-format-zero-length $(WERROR)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -Iinclude -I$(GEN) $(WARNINGS)

PROTOS := $(wildcard proto/*.proto)
GEN_HEADERS := $(PROTOS:%.proto=$(GEN)/%.pb-c.h)
PROTO_SOURCES := $(wildcard proto/*.c) $(PROTOS:%.proto=$(GEN)/%.pb-c.c)
HOST_SOURCES := $(wildcard host/*/*.c) $(PROTO_SOURCES)
AGENT_SOURCES := $(wildcard target-agent/*.c) \
	$(filter-out proto/decoder.c %/profile.pb-c.c,$(PROTO_SOURCES))
HOST_LIBS := -ldw -lelf -lprotobuf-c -lzstd -lxxhash -ljansson -liberty -llzma -lz -ldeflate \
	-lsqlite3 -lm -pthread $(LDLIBS)

$(GEN)/%.pb-c.c $(GEN)/%.pb-c.h: %.proto | $(DEPS_BUILD)
	@mkdir -p $(GEN)
	$(call quiet,PROTOC,$<) protoc-c --c_out=$(GEN) $<

include cross/agents.mk

# Compiles the host's sources under $(BUILD)/$(1), with compiler $(2) and flags $(3).
define host_objects
$(BUILD)/$(1)/flags: FORCE
	$$(call remember,$(2) $$(BASE_FLAGS) $(3))
$(BUILD)/$(1)/%.o: %.c $(BUILD)/$(1)/flags | $$(GEN_HEADERS)
	@mkdir -p $$(@D)
	$$(call quiet,CC,$$@) $(2) $$(BASE_FLAGS) $(3) -MMD -MP -c $$< -o $$@
$(BUILD)/$(1)/host/session/agents.o: $(GEN)/agents.inc $$(EMBEDDED_AGENTS)
endef

$(eval $(call host_objects,obj,$$(CC),$$(CPPFLAGS) $$(CFLAGS)))

$(BUILD)/sonde: $(HOST_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call quiet,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(HOST_LIBS) -o $@

agents: $(BUILD)/sonde ## cross-build the agents for all architectures, and put them inside

# Parts with rules of their own. They may add to HOST_LIBS, TEST_PARTS and LINT_PARTS.
include $(wildcard host/*/*.mk tests/*/*.mk)
include cross/package/package.mk tests/tests.mk

clean: ## remove all that was built
	rm -rf $(BUILD)

help: ## list the targets
	@grep -h '^[a-z0-9-]*:.*## ' $(filter-out %.d,$(MAKEFILE_LIST)) | sed 's/:.*## /\t/' | \
		sort | expand -t 17
	@echo; echo 'Variables: CC, CFLAGS, CPPFLAGS, LDFLAGS, PREFIX, DESTDIR, CROSS; V=1 shows the commands.'

-include $(shell find $(BUILD) -name '*.d' -type f -not -path '*/lab/*' -not -path '*/apt/*' -not -path '*/node/*' -not -path '*/sysroot/*' 2>/dev/null)
