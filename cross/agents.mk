# The static agents. Each architecture is one row: Debian's name for it, its GNU triplet, and
# options for clang.
ARCHES := x86_64 aarch64 armv7 i686 riscv64 ppc64le s390x
ROW_x86_64 := amd64 x86_64-linux-gnu
ROW_aarch64 := arm64 aarch64-linux-gnu
ROW_armv7 := armhf arm-linux-gnueabihf -march=armv7-a -mfpu=vfpv3-d16 -mthumb
ROW_i686 := i386 i686-linux-gnu -Wno-atomic-alignment
ROW_riscv64 := riscv64 riscv64-linux-gnu -march=rv64gc -mno-relax
ROW_ppc64le := ppc64el powerpc64le-linux-gnu -flto -fno-unroll-loops -fno-vectorize -fno-slp-vectorize
ROW_s390x := s390x s390x-linux-gnu -fuse-ld=bfd
# musl's long double is a double there.
MUSL_FLAGS_ppc64le := -mlong-double-64

NATIVE_ARCH := $(shell uname -m | sed 's/^armv[78].*/armv7/; s/^i.86$$/i686/')

# Only what runs for each sample is built for speed: an agent may have to cross a slow link.
AGENT_CFLAGS ?= -Os
AGENT_HOT_CFLAGS ?= -O2
AGENT_HOT := proto/sieve% proto/encoder.c proto/dictionary.c \
	$(addprefix target-agent/,worker.c lane.c lane_records.c ring.c perf_record.c \
		stack_bounds.c inlet.c inlet_worker.c)
agent_cflags = $(if $(filter $(AGENT_HOT) %/xxhash.h,$(1)),$(AGENT_HOT_CFLAGS),$(AGENT_CFLAGS)) \
	-ffunction-sections -fdata-sections \
	$(if $(filter %/workload.c,$(1)),-fno-lto -fasynchronous-unwind-tables,-fno-asynchronous-unwind-tables -fno-unwind-tables)

# Clang, which builds those of other architectures, can go further than -Os.
arch_cflags = $(if $(call is_native,$(1)),$(2),$(2:-Os=-Oz))

# Each file has its own copy of the headers' inline functions, which lld can fold.
folding = $(if $(call is_native,$(1))$(findstring bfd,$(ROW_$(1))),,-Xlinker --icf=safe)

# The self-check profiles a workload in the agent, so that alone keeps its tables and its names.
KEPT_SYMBOLS := target-agent/workload.symbols
agent_strip = $(if $(call is_native,$(1)),objcopy,llvm-objcopy) --strip-all --keep-symbols=$(KEPT_SYMBOLS)

# xxHash's header holds its code too, of which the linker then keeps only what is used.
XXHASH_FLAGS := -x c -DXXH_STATIC_LINKING_ONLY -DXXH_IMPLEMENTATION -DXXH_NO_INLINE_HINTS

agent_file = $(BUILD)/agent/$(1)/sonde-agent
debian_arch = $(word 1,$(ROW_$(1)))
triplet = $(word 2,$(ROW_$(1)))
multiarch = $(subst i686,i386,$(call triplet,$(1)))

# An agent that was built once stays inside, and up to date.
EMBEDDED_ARCHES := $(if $(filter cross,$(DEPS_GROUPS)),$(ARCHES),$(foreach arch,$(ARCHES),\
	$(if $(or $(filter $(NATIVE_ARCH),$(arch)),$(wildcard $(call agent_file,$(arch)))),$(arch))))
LIBRARY_ARCHES := x86_64 aarch64
library_file = $(BUILD)/agent/$(1)/libsonde-inject.so
EMBEDDED_LIBRARIES := $(filter $(LIBRARY_ARCHES),$(EMBEDDED_ARCHES))
EMBEDDED_AGENTS := $(foreach arch,$(EMBEDDED_ARCHES),$(call agent_file,$(arch))) \
	$(foreach arch,$(EMBEDDED_LIBRARIES),$(call library_file,$(arch)))

$(GEN)/agents.inc: FORCE
	$(call remember,$(foreach arch,$(EMBEDDED_ARCHES),AGENT($(arch), "$(call agent_file,$(arch))")) \
		$(foreach arch,$(EMBEDDED_LIBRARIES),LIBRARY($(arch), "$(call library_file,$(arch))")))

# The native agent is built by $(CC) from the system's musl; the others by clang, from Debian's
# packages unpacked into a sysroot.
is_native = $(filter $(NATIVE_ARCH),$(1))
sysroot = $(if $(call is_native,$(1)),,$(abspath $(BUILD))/sysroot/$(1))
agent_cc = $(if $(call is_native,$(1)),$(CC),clang --target=$(call triplet,$(1)) -fuse-ld=lld \
	-Qunused-arguments $(wordlist 3,9,$(ROW_$(1)))) $(MUSL_FLAGS_$(1))
musl_dir = $(call sysroot,$(1))/usr/$(2)/$(subst -gnu,-musl,$(call multiarch,$(1)))
library = $(call sysroot,$(1))/usr/lib/$(call multiarch,$(1))/lib$(2).a
libgcc = $(if $(call is_native,$(1)),$$($(CC) -print-libgcc-file-name),$(call sysroot,$(1))/usr/lib/gcc/*/*/libgcc.a)
debian = sh cross/debian.sh $(BUILD)/apt $(1)

SYSROOT_PACKAGES = musl-dev linux-libc-dev libprotobuf-c-dev libzstd-dev libxxhash-dev \
	libgcc-$(if $(filter riscv64,$*),14,12)-dev

$(BUILD)/sysroot/%/.unpacked: | $(DEPS_BUILD)
	$(call quiet,FETCH,$(@D)) $(call debian,$(call debian_arch,$*)) unpack $(@D) $(SYSROOT_PACKAGES)
	@touch $@

# Only these may come from /usr/include, where the rest is glibc's.
FOREIGN_HEADERS := linux asm-generic protobuf-c zstd.h zstd_errors.h xxhash.h

# Half of libzstd is reached only through its tables of strategies and of old formats, which the
# linker cannot see through. The agent compresses at level 1, so these members' symbols are taken.
ZSTD_UNUSED := lazy|opt|double_fast|compress_superblock|v0[1-7]

$(BUILD)/agent/%/zstd-unused: cross/agents.mk $(BUILD)/agent/%/include/.linked
	@nm -gA --defined-only $(call library,$*,zstd) 2>/dev/null | \
		awk '/:zstd_($(ZSTD_UNUSED))\..* T [A-Z]/ { print "--defsym=" $$NF "=abort" }' >$@

# Even so, Debian's libzstd for ppc64le and s390x leaves too little room. Those are built from source.
ZSTD_SOURCES := $(addprefix common/,entropy_common error_private fse_decompress xxhash zstd_common) \
	$(addprefix compress/,fse_compress hist huf_compress zstd_compress zstd_compress_literals \
		zstd_compress_sequences zstd_fast zstd_ldm)
ZSTD_OBJECTS_ppc64le := $(ZSTD_SOURCES:%=$(BUILD)/agent/ppc64le/zstd/%.o)
ZSTD_OBJECTS_s390x := $(ZSTD_SOURCES:%=$(BUILD)/agent/s390x/zstd/%.o)
# Only a dictionary leads there, and the agent uses none.
LINK_FLAGS_ppc64le := -Wl,--defsym=ZSTD_compressBlock_fast_dictMatchState=abort

# Debian's source of a library.
$(BUILD)/source/%/.unpacked: | $(DEPS_BUILD)
	$(call quiet,FETCH,$(@D)) $(call debian,amd64) source $(@D) $*
	@touch $@

define agent_rules
$(BUILD)/agent/$(1)/include/.linked: $(BUILD)/agent/$(1)/flags \
		$(if $(call is_native,$(1)),,$(BUILD)/sysroot/$(1)/.unpacked) | $$(DEPS_BUILD)
	@mkdir -p $$(@D)
	@ln -sf $(addprefix $(call sysroot,$(1))/usr/include/,$(FOREIGN_HEADERS) $(call multiarch,$(1))/asm) $$(@D)
	@ln -sfn "$$$$($$(call agent_cc,$(1)) -print-file-name=include)" $$(@D)/compiler
	@touch $$@

COMPILE_$(1) = $$(call agent_cc,$(1)) -fno-pie \
	-nostdinc -isystem $(call musl_dir,$(1),include) -isystem $(BUILD)/agent/$(1)/include \
	-isystem $(BUILD)/agent/$(1)/include/compiler

$(BUILD)/agent/$(1)/flags: FORCE
	$$(call remember,$$(COMPILE_$(1)) $$(BASE_FLAGS) $$(call arch_cflags,$(1),$$(AGENT_CFLAGS)) $$(AGENT_HOT_CFLAGS))

$(BUILD)/agent/$(1)/obj/%.o: %.c $(BUILD)/agent/$(1)/include/.linked | $$(GEN_HEADERS)
	@mkdir -p $$(@D)
	$$(call quiet,CC,$$@) $$(COMPILE_$(1)) $$(BASE_FLAGS) \
		$$(call arch_cflags,$(1),$$(call agent_cflags,$$<)) -MMD -MP -c $$< -o $$@

$(BUILD)/agent/$(1)/xxhash.o: $(BUILD)/agent/$(1)/include/.linked
	$$(call quiet,CC,$$@) $$(COMPILE_$(1)) $$(call agent_cflags,./xxhash.h) $(XXHASH_FLAGS) \
		-c $$(@D)/include/xxhash.h -o $$@

$(BUILD)/agent/$(1)/zstd/%.o: $(BUILD)/source/libzstd/.unpacked $(BUILD)/agent/$(1)/include/.linked
	@mkdir -p $$(@D)
	$$(call quiet,CC,$$@) $$(COMPILE_$(1)) $$(call arch_cflags,$(1),$$(call agent_cflags,)) -DXXH_NAMESPACE=ZSTD_ \
		-c $$(<D)/lib/$$*.c -o $$@

# Linked for 64 KiB pages, so that it runs whatever page size the kernel has. Arm's unwind tables
# name two routines that only exceptions would run.
$(call agent_file,$(1)): $(AGENT_SOURCES:%.c=$(BUILD)/agent/$(1)/obj/%.o) $(ZSTD_OBJECTS_$(1)) \
		$(addprefix $(BUILD)/agent/$(1)/,xxhash.o zstd-unused) cross/agent.ld $(KEPT_SYMBOLS)
	$$(call quiet,LINK,$$@) $$(call agent_cc,$(1)) -static -no-pie -nostdlib -T cross/agent.ld \
		-Wl,-S,--gc-sections,-z,max-page-size=65536,-z,noseparate-code,-z,norelro \
		-Wl,-u,abort,--defsym=__aeabi_unwind_cpp_pr0=abort,--defsym=__aeabi_unwind_cpp_pr1=abort \
		-Wl,@$$(@D)/zstd-unused,-Map=$$@.map $(call folding,$(1)) $(LINK_FLAGS_$(1)) \
		$(addprefix $(call musl_dir,$(1),lib)/,crt1.o crti.o) $$(filter %.o,$$^) \
		$(call library,$(1),protobuf-c) $(call library,$(1),zstd) \
		-Wl,--start-group $(call musl_dir,$(1),lib)/libc.a $$(call libgcc,$(1)) -Wl,--end-group \
		$(call musl_dir,$(1),lib)/crtn.o -o $$@.full
	@$(call agent_strip,$(1)) $$@.full $$@
endef

$(foreach arch,$(ARCHES),$(eval $(call agent_rules,$(arch))))

include cross/inject.mk cross/vendor.mk
