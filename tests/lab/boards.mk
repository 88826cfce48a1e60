# What the emulated boards boot from.

$(BUILD)/lab/arm64/kernel: tests/lab/board-files.sh cross/debian.sh | $(DEPS_BUILD)
	$(call quiet,FETCH,$(@D)) sh $< arm64 linux-image-arm64 $(@D)

TEST_PARTS += $(BUILD)/lab/arm64/kernel
