# The demo, the tests and the linters.

.PHONY: test test-all test-parts test-unit test-e2e test-sanitized fuzz lint format

PYTEST ?= /usr/bin/python3 -B -m pytest
PYTEST_FLAGS ?=
TEST_JOBS ?= 2
# These mostly wait, and the finest comparisons of times are not among them.
SANITIZED_JOBS ?= $(shell expr $(TEST_JOBS) + $(TEST_JOBS) / 2)
FUZZ_SECONDS ?= 60

$(BUILD)/demo/split: tests/workloads/split.c tests/workloads/work.h | $(DEPS_BUILD)
	@mkdir -p $(@D)
	$(call quiet,CC,$@) $(CC) -O2 -fomit-frame-pointer $< -o $@

demo: $(BUILD)/sonde $(BUILD)/demo/split ## profile an example through a throw-away sshd on loopback
	@sh tests/demo.sh $^

# One set of objects, under ASan and UBSan, serves the unit tests, the fuzzers, and a second run of
# the end-to-end tests.
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
$(eval $(call host_objects,sanitized,clang,$$(SANITIZE) -fsanitize=fuzzer-no-link))
sanitized = $(patsubst %.c,$(BUILD)/sanitized/%.o,$(1))
sanitized_link = $(call quiet,LINK,$@) clang $(SANITIZE) $^ $(HOST_LIBS) $(1) -o $@

$(BUILD)/sanitized/sonde: $(call sanitized,$(HOST_SOURCES) tests/lab/close_guard.c)
	$(call sanitized_link,-Wl$(COMMA)--wrap=close)

$(BUILD)/sanitized/sonde-agent: $(call sanitized,$(AGENT_SOURCES) tests/lab/close_guard.c)
	$(call sanitized_link,-Wl$(COMMA)--wrap=close$(COMMA)--as-needed)
COMMA := ,

# The agent under ThreadSanitizer, which cannot be combined with those two.
$(eval $(call host_objects,tsan,clang,-O1 -gline-tables-only -fsanitize=thread))
$(BUILD)/tsan/sonde-agent: $(AGENT_SOURCES:%.c=$(BUILD)/tsan/%.o)
	$(call quiet,LINK,$@) clang -fsanitize=thread $^ -Wl,--as-needed $(HOST_LIBS) -o $@

TESTED_SOURCES := $(filter-out %/main.c,$(sort $(HOST_SOURCES) $(AGENT_SOURCES))) $(wildcard tests/support/*.c)
$(BUILD)/sanitized/libtested.a: $(call sanitized,$(TESTED_SOURCES))
	$(call quiet,AR,$@) rm -f $@ && $(AR) rcsT $@ $^

UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
FUZZERS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

TOOLS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

$(UNIT_TESTS) $(TOOLS): $(BUILD)/%: $(BUILD)/sanitized/tests/%.o $(BUILD)/sanitized/libtested.a
	@mkdir -p $(@D)
	$(call sanitized_link,-lcmocka)

$(FUZZERS): $(BUILD)/%: $(BUILD)/sanitized/tests/%.o $(BUILD)/sanitized/libtested.a
	@mkdir -p $(@D)
	$(call sanitized_link,-fsanitize=fuzzer)

TEST_PARTS += $(TOOLS) $(UNIT_TESTS) $(FUZZERS) $(BUILD)/sonde $(BUILD)/sanitized/sonde \
	$(BUILD)/sanitized/sonde-agent $(BUILD)/tsan/sonde-agent

run_unit = for test in $(UNIT_TESTS); do $$test || exit 1; done
run_fuzz = sh tests/fuzz/run.sh $(BUILD) $(1) $(FUZZERS)
run_e2e = BUILD=$(BUILD) $(PYTEST) -p no:cacheprovider -q -rs -n $(TEST_JOBS) --dist loadfile tests/e2e $(PYTEST_FLAGS)
run_sanitized = SONDE=$(BUILD)/sanitized/sonde SONDE_TEST_AGENT=$(abspath $(BUILD))/sanitized/sonde-agent \
	$(run_e2e) -n $(SANITIZED_JOBS) -m 'not unsanitized'

test-parts: $(TEST_PARTS)

# One recipe, so that under -j nothing compiles beside the tests that measure CPU time.
test: $(TEST_PARTS) ## run the unit and end-to-end tests, most of them under ASan and UBSan
	@$(run_unit)
	@$(call run_fuzz,-runs=300)
	$(run_sanitized)
	$(run_e2e) -m 'unsanitized or twice'

EXHAUSTIVE_TESTS = $(shell grep -l SONDE_TEST_ALL tests/e2e/test_*.py)

test-all: ## run those, every case of the tables, and every board
	$(MAKE) test
	SONDE_TEST_ALL=1 $(subst loadfile tests/e2e,load $(EXHAUSTIVE_TESTS),$(run_e2e))
	$(MAKE) test-boards

# Debian 12 has no OCaml 5. Without one, its test is skipped.
test-all: $(BUILD)/lab/ocaml5
$(BUILD)/lab/ocaml5:
	-command -v micromamba >/dev/null && micromamba create -q -y -p $(abspath $@) -c conda-forge 'ocaml>=5'

test-unit: $(UNIT_TESTS) ## run only the unit tests
	@$(run_unit)

test-e2e: $(TEST_PARTS) ## run all end-to-end tests on the plain build (PYTEST_FLAGS='-k NAME' picks some)
	$(run_e2e)

test-sanitized: $(TEST_PARTS) ## run those under ASan and UBSan
	$(run_sanitized)

fuzz: $(FUZZERS) $(BUILD)/sonde ## run each fuzzer for FUZZ_SECONDS
	@$(call run_fuzz,-max_total_time=$(FUZZ_SECONDS))

C_FILES := $(wildcard include/sonde/*.h proto/*.[ch] target-agent/*.[ch] target-agent/*/*.[ch] \
	host/*/*.[ch] cross/package/*.[ch] tests/*/*.[ch] tests/*/*.cc)
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(GEN_HEADERS) $(GEN)/agents.inc
	@mkdir -p $(@D)
	$(call quiet,TIDY,$<) clang-tidy --quiet $< -- $(BASE_FLAGS) -Wno-missing-prototypes \
		-Xclang -analyzer-config -Xclang max-nodes=20000 2>$@.log || { cat $@.log; exit 1; }
	@touch $@

lint: $(TIDY_STAMPS) $(LINT_PARTS) ## run clang-format, clang-tidy, shellcheck and flake8, and check the layers
	@clang-format --dry-run --Werror $(C_FILES)
	shellcheck .ci/run cross/*.sh cross/package/*.sh tests/*.sh tests/*/*.sh
	flake8 --max-line-length 100 tests
	sh tests/layers.sh

format: | $(DEPS_BUILD) ## lay out the C sources
	@clang-format -i $(C_FILES)
