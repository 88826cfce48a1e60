# The library that times a program's computing tasks: one file for each architecture, whatever the
# C library. It asks for glibc's libraries by name, which musl's loader takes to mean itself, and
# for no versions of symbols. It keeps its unwind tables, since each launch's stack begins in it.
LIBRARY_SOURCES := $(wildcard target-agent/inject/*.c)
LIBRARY_NEEDS := libc.so.6 libpthread.so.0 libdl.so.2
LIBRARY_CFLAGS := -O2 -fPIC -fvisibility=hidden -fno-stack-protector -fasynchronous-unwind-tables \
	-ffunction-sections
LIBRARY_CFLAGS_aarch64 := -mno-outline-atomics

define library_rules
$(BUILD)/agent/$(1)/inject/CL: | $$(DEPS_BUILD)
	@mkdir -p $$(@D) && ln -sfn /usr/include/CL $$@

$(BUILD)/agent/$(1)/inject/%.o: target-agent/inject/%.c cross/inject.mk \
		$(BUILD)/agent/$(1)/include/.linked | $(BUILD)/agent/$(1)/inject/CL
	$$(call quiet,CC,$$@) $$(COMPILE_$(1)) -isystem $$(@D) $$(BASE_FLAGS) $(LIBRARY_CFLAGS) \
		$(LIBRARY_CFLAGS_$(1)) -MMD -MP -c $$< -o $$@

$(addprefix $(BUILD)/agent/$(1)/inject/,$(LIBRARY_NEEDS)): | $(BUILD)/agent/$(1)/inject/CL
	@$$(call agent_cc,$(1)) -shared -nostdlib -Wl,-soname,$$(@F) -x c /dev/null -o $$@

$(call library_file,$(1)): $(LIBRARY_SOURCES:target-agent/%.c=$(BUILD)/agent/$(1)/%.o) \
		$(addprefix $(BUILD)/agent/$(1)/inject/,$(LIBRARY_NEEDS))
	$$(call quiet,LINK,$$@) $$(call agent_cc,$(1)) -shared -nostdlib -Wl,--no-as-needed $$^ \
		-Wl,-S,--gc-sections,--eh-frame-hdr,--hash-style=both,-Bsymbolic,-z,nodelete,-z,now \
		-Wl,-z,noexecstack,-z,max-page-size=65536,-z,noseparate-code,-z,norelro -o $$@
endef

$(foreach arch,$(LIBRARY_ARCHES),$(eval $(call library_rules,$(arch))))
