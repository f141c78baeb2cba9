TYPESCRIPT_VERSION = 5.9.3

.PHONY: browser browser-kafka console-types console-fuzz screenshots

# Drives the web console in headless Chromium.
browser:
	cd compat-tests/browser && go test -count=1 -timeout 10m .

# Does so for klamm console on the reference Kafka.
browser-kafka:
	cd compat-tests/browser && go test -count=1 -timeout 10m -run OnApacheKafka . -kafka

# Checks the console's scripts against their JSDoc types. It needs Node.js.
console-types:
	npx --yes --package typescript@$(TYPESCRIPT_VERSION) tsc -p compat-tests/browser

# Fuzzes the filter by a JSON field, for FOR each.
console-fuzz:
	for target in FuzzCondition FuzzConditionFindsItsField; do \
		go test ./broker/web/console -run '^$$' -fuzz "^$$target$$" -fuzztime $(or $(FOR),1m) || exit 1; \
	done

# Pictures every page of the console, light, dark and at a phone's width.
screenshots:
	cd compat-tests/browser && go test -count=1 -timeout 10m -run 'Screenshots|Green|AMove|Token' . -screenshots $(CURDIR)/bin/screenshots
