# The page's markup, style and script, as an array for html.c; and their linters.

PAGE_SCRIPTS := $(filter-out %/main.js,$(sort $(wildcard host/page/script/*.js))) host/page/script/main.js

$(GEN)/page.html: host/page/bundle.sh host/page/page.html host/page/page.css $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	$(call quiet,BUNDLE,$@) sh $^ >$@

$(GEN)/page.inc: $(GEN)/page.html
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/obj/host/page/template.o $(BUILD)/sanitized/host/page/template.o \
	$(BUILD)/tidy/host/page/template.c.ok: $(GEN)/page.inc

$(BUILD)/tidy/page-script.ok: $(wildcard host/page/script/*) host/page/bundle.sh $(BUILD)/node/installed
	@mkdir -p $(@D)
	$(call quiet,TSC,host/page/script) $(NODE_MODULES)/.bin/tsc -p host/page/script
	$(call quiet,ESLINT,host/page/script) cd host/page/script && NODE_PATH=$(abspath $(NODE_MODULES)) \
		$(abspath $(NODE_MODULES))/.bin/eslint --max-warnings 0 .
	@$(NODE_MODULES)/.bin/prettier --log-level warn --check host/page/script
	@shellcheck host/page/bundle.sh
	@touch $@

LINT_PARTS += $(BUILD)/tidy/page-script.ok

.PHONY: format-page
format: format-page
format-page: $(BUILD)/node/installed
	@$(NODE_MODULES)/.bin/prettier --log-level warn --write host/page/script
