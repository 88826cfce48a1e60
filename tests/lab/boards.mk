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

TEST_PARTS += $(BUILD)/lab/arm64/kernel

.PHONY: test-boards
test-boards: $(BUILD)/sonde $(BOARDS:%=$(BUILD)/lab/%/kernel) ## run the tests on an emulated board of every architecture
	@sh cross/deps.sh install boards
	SONDE_TEST_BOARDS='$(BOARDS)' BUILD=$(BUILD) $(PYTEST) -p no:cacheprovider -q -rs \
		tests/e2e/test_board.py $(PYTEST_FLAGS)
