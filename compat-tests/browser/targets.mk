TYPESCRIPT_VERSION = 5.9.3
BROWSER_MORE = SeveralProcesses|ReadOnly|WithSchemas|ManyTails|StrayTimestamp|OfflinePartition|WordsChange|RightToLeft|BackKeeps|FocusOutlives

.PHONY: browser browser-more browser-kafka console-types screenshots

# Drives the web console in headless Chromium.
browser:
	cd compat-tests/browser && go test -count=1 -timeout 10m -skip '$(BROWSER_MORE)' .

# The rest of those tests, which .ci/run leaves out. Some build klamm and run it as processes.
browser-more:
	cd compat-tests/browser && go test -count=1 -timeout 10m -run '$(BROWSER_MORE)' .

# Does so for klamm console on the reference Kafka.
browser-kafka:
	cd compat-tests/browser && go test -count=1 -timeout 10m -run OnApacheKafka . -kafka

# Checks the console's scripts against their JSDoc types. It needs Node.js.
console-types:
	npx --yes --package typescript@$(TYPESCRIPT_VERSION) tsc -p compat-tests/browser

# Pictures every page of the console, light, dark and at a phone's width.
screenshots:
	cd compat-tests/browser && go test -count=1 -timeout 10m -run 'Screenshots|Green|AMove|Token' . -screenshots $(CURDIR)/bin/screenshots
