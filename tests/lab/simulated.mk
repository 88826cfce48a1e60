# An agent for the tests, whose system calls pass through a simulated PMU.
SIMULATED_CALLS := syscall read close perf_sample_parse

$(BUILD)/sanitized/simulated-agent: \
		$(patsubst %.c,$(BUILD)/sanitized/%.o,$(AGENT_SOURCES) tests/lab/simulated_pmu.c)
	$(call sanitized_link,-Wl$(COMMA)--as-needed $(SIMULATED_CALLS:%=-Wl$(COMMA)--wrap=%))

TEST_PARTS += $(BUILD)/sanitized/simulated-agent
