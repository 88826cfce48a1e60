# The packages from npm that the linters and the tests use. Building sonde needs none of them.

NODE_MODULES := $(BUILD)/node/node_modules
NODE_PACKAGES := $(BUILD)/node/installed

$(NODE_PACKAGES): tests/node/package.json tests/node/package-lock.json | $(DEPS_BUILD)
	@mkdir -p $(@D) && cp $^ $(@D)
	$(call quiet,NPM,$(NODE_MODULES)) cd $(@D) && \
		npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error >/dev/null
	@touch $@

TEST_PARTS += $(NODE_PACKAGES)
