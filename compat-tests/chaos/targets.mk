# Long runs of the tests that use three processes. `make test` has the short ones.

.PHONY: cluster-failover cluster-saturation cluster-shake exactly-once

cluster-failover:
	go test ./compat-tests/chaos -count 1 -v -run 'TestKillingALeader$$|TestRollingRestart|TestKillingAllAtOnce' -kills 20

cluster-saturation:
	go test ./compat-tests/chaos -count 1 -v -timeout 0 -run TestSaturation -saturate $(or $(FOR),10m)

cluster-shake:
	go test ./compat-tests/chaos -count 1 -v -timeout 0 -run TestShaking -shake $(or $(FOR),2m)

exactly-once:
	go test ./compat-tests/chaos -count 1 -v -run TestExactlyOnce -kills 8
