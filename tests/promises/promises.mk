# What later versions must keep: see tests/e2e/promises.py.

.PHONY: promise-names promise-results

promise = BUILD=$(BUILD) /usr/bin/python3 -B tests/e2e/promises.py $(1)

promise-results: $(BUILD)/sonde $(BUILD)/lab/arm64/kernel ## store results of today's format, unless there are some
	$(call promise,results)

promise-names: installable $(filter promise-results,$(MAKECMDGOALS)) ## add today's options, columns and keys to those that must stay
	$(call promise,names)
