# Long runs of the tests that use separate processes. `make test` has the short ones.
# KEEP=dir keeps the nodes' files, their output, the timeline and the soak's samples there.

.PHONY: chaos chaos-processes soak cluster-failover cluster-saturation upgrade

CHAOS_TEST = go test ./compat-tests/chaos -count 1 -v -timeout 0 $(if $(KEEP),-artifacts -outputdir $(abspath $(KEEP)))

include compat-tests/chaos/sim/targets.mk

chaos: sim-planted sim-seeds chaos-processes

# Needs root on Linux, iproute2 and nftables, and says so if it lacks them.
chaos-processes:
	$(CHAOS_TEST) -run TestRandomFaults -faults $(or $(FOR),30m) -fault-seed $(or $(FAULT_SEED),0)

soak:
	$(CHAOS_TEST) -run 'TestSoak$$' -soak $(or $(FOR),30m)

cluster-failover:
	$(CHAOS_TEST) -run 'TestKillingALeader$$|TestRollingRestart|TestKillingAllAtOnce' -kills 20

# Builds the first release from git, and upgrades one node and a cluster of it under load.
upgrade:
	$(CHAOS_TEST) -run TestUpgrade -upgrade-from 2725fcf

cluster-saturation:
	$(CHAOS_TEST) -run TestSaturation -saturate $(or $(FOR),10m)
