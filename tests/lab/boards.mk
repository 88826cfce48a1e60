# What the emulated boards boot from: for each, Debian's package of its kernel.
BOARDS := arm64 armhf i386 riscv64 ppc64el s390x
KERNEL_arm64 := linux-image-arm64
KERNEL_armhf := linux-image-armmp
KERNEL_i386 := linux-image-686
KERNEL_riscv64 := linux-image-riscv64
KERNEL_ppc64el := linux-image-powerpc64le
KERNEL_s390x := linux-image-s390x

$(BUILD)/lab/%/kernel: tests/lab/board-files.sh | $(DEPS_BUILD)
	$(call quiet,FETCH,$(@D)) sh $< $(BUILD)/apt $* $(KERNEL_$*) $(@D)

# This machine's compiler stands in for a vendor's. One after the other, since they share a source.
.PHONY: vendor-agents
vendor-agents: $(GEN_HEADERS) | $(DEPS_BUILD)
	@for zstd in no yes; do \
		$(MAKE) -s agent VENDOR=$(BUILD)/lab/zstd-$$zstd ZSTD=$$zstd AGENT_CFLAGS=-O0 >/dev/null || exit 1; \
	done

TEST_PARTS += $(BUILD)/lab/arm64/kernel vendor-agents

.PHONY: test-boards
test-boards: $(BUILD)/sonde $(BOARDS:%=$(BUILD)/lab/%/kernel) $(BUILD)/tools/read_code vendor-agents ## run the tests on an emulated board of every architecture
	@sh cross/deps.sh install boards
	SONDE_TEST_BOARDS='$(BOARDS)' BUILD=$(BUILD) $(PYTEST) -p no:cacheprovider -q -rs \
		tests/e2e/test_board.py tests/e2e/test_agents.py $(PYTEST_FLAGS)
