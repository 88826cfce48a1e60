# `make agent CC=...`: an agent from a vendor's toolchain, with that toolchain's C library.
.PHONY: agent

VENDOR ?= $(BUILD)/agent/vendor
# ZSTD=yes takes the toolchain's libzstd. Without it the agent sends its data uncompressed.
ZSTD ?= no
# The folder of protobuf-c's source, which is compiled in. By default Debian's is fetched.
PROTOBUF_C ?= $(BUILD)/source/protobuf-c

# These hold nothing of an architecture, and the toolchain's own are missing or too old.
VENDOR_HEADERS := xxhash.h linux/perf_event.h

VENDOR_COMPILE = $(CC) $(CPPFLAGS) -isystem $(VENDOR)/include -isystem $(PROTOBUF_C) \
	$(if $(filter yes,$(ZSTD)),,-isystem cross/vendor/plain) -idirafter cross/vendor \
	-include cross/vendor/older.h

$(VENDOR)/flags: FORCE
	$(call remember,$(VENDOR_COMPILE) $(BASE_FLAGS) $(AGENT_CFLAGS) $(LDFLAGS))

$(VENDOR)/include/.linked: $(VENDOR)/flags $(filter $(BUILD)/source/%,$(PROTOBUF_C)/.unpacked)
	@mkdir -p $(@D)/linux
	@for header in $(VENDOR_HEADERS); do ln -sf /usr/include/$$header $(@D)/$$header; done
	@touch $@

$(VENDOR)/obj/%.o: %.c $(VENDOR)/include/.linked $(wildcard cross/vendor/*.h cross/vendor/*/*.h) | $(GEN_HEADERS)
	@mkdir -p $(@D)
	$(call quiet,CC,$@) $(VENDOR_COMPILE) $(BASE_FLAGS) $(call agent_cflags,$<) -MMD -MP -c $< -o $@

-include $(AGENT_SOURCES:%.c=$(VENDOR)/obj/%.d)

$(VENDOR)/xxhash.o: $(VENDOR)/include/.linked
	$(call quiet,CC,$@) $(VENDOR_COMPILE) -std=gnu99 -O2 $(XXHASH_FLAGS) -DXXH_VECTOR=0 \
		-ffunction-sections -c $(@D)/include/xxhash.h -o $@

$(VENDOR)/protobuf-c.o: $(VENDOR)/include/.linked
	$(call quiet,CC,$@) $(VENDOR_COMPILE) -O2 -c $(PROTOBUF_C)/protobuf-c/protobuf-c.c -o $@

$(VENDOR)/sonde-agent: $(AGENT_SOURCES:%.c=$(VENDOR)/obj/%.o) $(VENDOR)/xxhash.o $(VENDOR)/protobuf-c.o
	$(call quiet,LINK,$@) $(CC) -static -Wl,--gc-sections,--retain-symbols-file=$(KEPT_SYMBOLS) \
		$(LDFLAGS) $^ $(if $(filter yes,$(ZSTD)),-lzstd) -lrt -pthread -o $@

agent: $(VENDOR)/sonde-agent ## build an agent with a vendor's toolchain: make agent CC=... [ZSTD=yes]
	@echo 'Give sonde the option: -agent $<'

VENDOR_C_FILES := $(wildcard cross/vendor/*.h cross/vendor/*/*.h)
$(BUILD)/tidy/vendor.ok: $(VENDOR_C_FILES) | $(GEN_HEADERS)
	@mkdir -p $(@D)
	@clang-format --dry-run --Werror $^
	$(call quiet,TIDY,cross/vendor) clang-tidy --quiet --header-filter=cross/vendor proto/encoder.c -- \
		$(BASE_FLAGS) -Icross/vendor/plain -include cross/vendor/older.h 2>$@.log || { cat $@.log; exit 1; }
	@touch $@
LINT_PARTS += $(BUILD)/tidy/vendor.ok
