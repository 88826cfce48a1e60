# The static agents. Each architecture is one row: Debian's name for it, and its GNU triplet.
ARCHES := x86_64 aarch64
ROW_x86_64 := amd64 x86_64-linux-gnu
ROW_aarch64 := arm64 aarch64-linux-gnu

NATIVE_ARCH := $(shell uname -m)
AGENT_CFLAGS ?= -O2

agent_file = $(BUILD)/agent/$(1)/sonde-agent
debian_arch = $(word 1,$(ROW_$(1)))
triplet = $(word 2,$(ROW_$(1)))

# An agent that was built once stays inside, and up to date.
EMBEDDED_ARCHES := $(if $(filter cross,$(DEPS_GROUPS)),$(ARCHES),$(foreach arch,$(ARCHES),\
	$(if $(or $(filter $(NATIVE_ARCH),$(arch)),$(wildcard $(call agent_file,$(arch)))),$(arch))))
EMBEDDED_AGENTS := $(foreach arch,$(EMBEDDED_ARCHES),$(call agent_file,$(arch)))

$(GEN)/agents.inc: FORCE
	$(call remember,$(foreach arch,$(EMBEDDED_ARCHES),AGENT($(arch), "$(call agent_file,$(arch))")))

# The native agent is built by $(CC) from the system's musl; the others by clang, from Debian's
# packages unpacked into a sysroot.
is_native = $(filter $(NATIVE_ARCH),$(1))
sysroot = $(if $(call is_native,$(1)),,$(abspath $(BUILD))/sysroot/$(1))
agent_cc = $(if $(call is_native,$(1)),$(CC),clang --target=$(call triplet,$(1)) -fuse-ld=lld -Qunused-arguments)
musl_dir = $(call sysroot,$(1))/usr/$(2)/$(subst -gnu,-musl,$(call triplet,$(1)))
libgcc = $(if $(call is_native,$(1)),$$($(CC) -print-libgcc-file-name),$(call sysroot,$(1))/usr/lib/gcc/*/*/libgcc.a)

SYSROOT_PACKAGES := musl-dev linux-libc-dev libprotobuf-c-dev libzstd-dev libxxhash-dev libgcc-12-dev

$(BUILD)/sysroot/%/.unpacked: cross/debian.sh | $(DEPS_BUILD)
	$(call quiet,FETCH,$(@D)) sh cross/debian.sh $(@D)/.apt $(call debian_arch,$*) unpack $(@D) $(SYSROOT_PACKAGES)
	@touch $@

# Only these may come from /usr/include, where the rest is glibc's.
FOREIGN_HEADERS := linux asm-generic protobuf-c zstd.h zstd_errors.h xxhash.h

define agent_rules
$(BUILD)/agent/$(1)/include/.linked: $(if $(call is_native,$(1)),,$(BUILD)/sysroot/$(1)/.unpacked) | $$(DEPS_BUILD)
	@mkdir -p $$(@D)
	@ln -sf $(addprefix $(call sysroot,$(1))/usr/include/,$(FOREIGN_HEADERS) $(call triplet,$(1))/asm) $$(@D)
	@touch $$@

$(BUILD)/agent/$(1)/flags: FORCE
	$$(call remember,$$(call agent_cc,$(1)) $$(BASE_FLAGS) $$(AGENT_CFLAGS))

$(BUILD)/agent/$(1)/obj/%.o: %.c $(BUILD)/agent/$(1)/flags $(BUILD)/agent/$(1)/include/.linked | $$(GEN_HEADERS)
	@mkdir -p $$(@D)
	$$(call quiet,CC,$$@) $$(call agent_cc,$(1)) $$(BASE_FLAGS) $$(AGENT_CFLAGS) -nostdinc \
		-isystem $(call musl_dir,$(1),include) -isystem $(BUILD)/agent/$(1)/include \
		-isystem "$$$$($$(call agent_cc,$(1)) -print-file-name=include)" \
		-fno-pie -ffunction-sections -fdata-sections -MMD -MP -c $$< -o $$@

# Linked for 64 KiB pages, so that it runs whatever page size the kernel has.
$(call agent_file,$(1)): $(AGENT_SOURCES:%.c=$(BUILD)/agent/$(1)/obj/%.o)
	$$(call quiet,LINK,$$@) $$(call agent_cc,$(1)) -static -no-pie -nostdlib -s \
		-Wl,--gc-sections,-z,max-page-size=65536,-z,noseparate-code,-z,norelro \
		$(addprefix $(call musl_dir,$(1),lib)/,crt1.o crti.o) $$^ \
		$(addprefix $(call sysroot,$(1))/usr/lib/$(call triplet,$(1))/,libprotobuf-c.a libzstd.a libxxhash.a) \
		-Wl,--start-group $(call musl_dir,$(1),lib)/libc.a $$(call libgcc,$(1)) -Wl,--end-group \
		$(call musl_dir,$(1),lib)/crtn.o -o $$@
endef

$(foreach arch,$(ARCHES),$(eval $(call agent_rules,$(arch))))
