.PHONY: alerts

# Checks docs/alerts.yml, on series made for it and on simulated outages. SEEDS=N tries more of those.
# It needs Prometheus's promtool, on the PATH or from .ci/install-promtool.
alerts: export PATH := $(PATH):$(CURDIR)/bin
alerts:
	env promtool check rules docs/alerts.yml
	env promtool test rules compat-tests/alerts/rules_test.yml
	go test ./broker/web/metrics -run Dashboard -promtool
	go test ./compat-tests/chaos/sim -tags synctests -count 1 -v -cpu 1 -timeout 0 -run TestOutagesAreReported -outages $(or $(SEEDS),10)
