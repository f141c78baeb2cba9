# Klamm beside Kafka, kfake and the floor, on Linux. docs/performance.md has the method.

.PHONY: bench bench-smoke bench-publish bench-programs

# RUN picks workloads by a regular expression, and SYSTEMS picks systems, as in SYSTEMS=klamm,floor.
# BASELINE names another klamm program to run beside this one.
bench: bench-programs reference
	bin/bench/compare -run '$(RUN)' $(if $(SYSTEMS),-systems $(SYSTEMS)) -baseline '$(BASELINE)'

# Runs every workload at a tiny size without Kafka. It checks the data, and nothing about time.
bench-smoke: bench-programs
	bin/bench/compare -smoke -systems klamm,klamm-synced,kfake,floor,floor-synced -results bin/bench/smoke.json

# Writes the samples that `make bench` has gathered into the docs.
bench-publish: bench-programs
	bin/bench/compare -publish docs/performance.md

bench-programs:
	go build -o bin/bench/ ./cmd/klamm ./compat-tests/bench/compare ./compat-tests/bench/floor
	go build -C compat-tests/bench/kfake -o $(CURDIR)/bin/bench/ .
