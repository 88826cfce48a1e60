# The benchmarks, and the optimized tools that they use.

.PHONY: bench

BENCH_TOOLS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))

$(BUILD)/obj/libbench.a: $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c,$(sort $(AGENT_SOURCES) $(PROTO_SOURCES))))
	$(call quiet,AR,$@) rm -f $@ && $(AR) rcsT $@ $^

$(BENCH_TOOLS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(BUILD)/obj/libbench.a
	@mkdir -p $(@D)
	$(call quiet,LINK,$@) $(CC) $^ $(HOST_LIBS) -o $@

bench: $(BUILD)/sonde $(BENCH_TOOLS) ## measure sonde beside its peers (BENCH='target link' picks parts)
	BUILD=$(BUILD) /usr/bin/python3 -B tests/bench/main.py $(BENCH)

# No test runs them, but a change that breaks their build is seen.
TEST_PARTS += $(BENCH_TOOLS)
