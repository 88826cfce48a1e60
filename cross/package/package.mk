# The man page, completion and notices; installing; the Debian package and the source archive.

.PHONY: installable install uninstall deb dist

VERSION := $(shell sed -n 's/.*SONDE_VERSION "\(.*\)"/\1/p' host/base/version.h)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date -r Makefile +%s)
PACKAGE := $(BUILD)/package
DESCRIBE := $(PACKAGE)/describe
DEB := $(BUILD)/sonde_$(VERSION)_$(shell dpkg --print-architecture 2>/dev/null).deb
INSTALLED := $(BUILD)/sonde $(addprefix $(PACKAGE)/,sonde.1 sonde.bash _sonde NOTICES)

$(DESCRIBE): $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard cross/package/*.c) \
		$(filter-out %/cli/main.c,$(HOST_SOURCES)))
	@mkdir -p $(@D)
	$(call quiet,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(HOST_LIBS) -o $@

$(PACKAGE)/sonde.1: cross/package/sonde.1.in $(DESCRIBE)
	$(call quiet,GEN,$@) sed "s/@VERSION@/$(VERSION)/; s/@DATE@/$$(date -u -d @$(SOURCE_DATE_EPOCH) +%F)/" $< | \
		$(DESCRIBE) >$@

$(PACKAGE)/sonde.bash: cross/package/offer.sh cross/package/complete.bash $(DESCRIBE)
	$(call quiet,GEN,$@) grep -hv '^# shellcheck' $(filter cross/%,$^) | $(DESCRIBE) >$@

$(PACKAGE)/_sonde: cross/package/offer.sh cross/package/complete.zsh $(DESCRIBE)
	$(call quiet,GEN,$@) { echo '#compdef sonde'; grep -hv '^# shellcheck' $(filter cross/%,$^); } | $(DESCRIBE) >$@

$(PACKAGE)/NOTICES: cross/package/notices.sh | $(DEPS_BUILD)
	@mkdir -p $(@D)
	$(call quiet,GEN,$@) sh $< >$@

# So that `sudo make install` finds nothing left to build.
all agents installable: $(INSTALLED)

install: installable ## install sonde with all agents under $DESTDIR$PREFIX (CROSS=no: only this machine's)
	sh cross/package/install.sh install $(BUILD) '$(DESTDIR)$(PREFIX)'

uninstall: ## remove it from there
	sh cross/package/install.sh uninstall $(BUILD) '$(DESTDIR)$(PREFIX)'

$(DEB): cross/package/deb.sh cross/package/install.sh $(INSTALLED) README.md $(wildcard docs/*)
	$(call quiet,DEB,$@) SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) sh $< $(BUILD) $(VERSION) $@

deb: $(DEB) ## make build/sonde_VERSION_ARCH.deb, with all agents inside

dist: ## pack the last commit's sources into build/sonde-VERSION.tar.gz
	@[ -e .git ] || { echo "'make dist' packs a commit; run it in a git checkout" >&2; exit 1; }
	@git diff --quiet HEAD || echo 'Changes that are not committed are left out.' >&2
	@mkdir -p $(BUILD)
	git archive --prefix=sonde-$(VERSION)/ -o $(BUILD)/sonde-$(VERSION).tar.gz HEAD

$(BUILD)/tidy/completion.ok: cross/package/complete.bash cross/package/complete.zsh | $(DEPS_BUILD)
	@mkdir -p $(@D)
	@shellcheck $< && zsh -n $(word 2,$^)
	@touch $@

LINT_PARTS += $(BUILD)/tidy/completion.ok
TEST_PARTS += $(DEB)
