# The seeded simulation. docs/internals/fault-tests.md describes it.

.PHONY: sim sim-seeds sim-race sim-planted

SIM = go test ./compat-tests/chaos/sim -tags synctests -count 1 -v

# The fixed slice of seeds.
sim:
	$(SIM) -cpu 1 -timeout 10m -run TestSeeds

# Over 2,000 of these have faults.
sim-seeds:
	$(SIM) -cpu 1 -timeout 0 -run TestSeeds -seed $(or $(SEED),1) -seeds $(or $(SEEDS),2140) $(if $(TRACES),-traces $(abspath $(TRACES)))

sim-race:
	CGO_ENABLED=1 $(SIM) -race -timeout 0 -run TestSeeds -seed $(or $(SEED),1) -seeds $(or $(SEEDS),20)

sim-planted:
	$(SIM) -timeout 0 -run TestPlanted -plant 500
