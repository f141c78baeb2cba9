# Long runs of the group tests. `make test` has a slice of each but the benchmarks.

.PHONY: groups-properties groups-fuzz groups-bench

groups-properties:
	go test ./coordinator/group/... -count=1 -timeout 30m -run 'OneReader|TwoOwners|AssignKeeps|Uniform|Range' -rapid.checks $(or $(CHECKS),10000) -rapid.steps 80

groups-fuzz:
	for target in FuzzApply FuzzEmbeddedProtocol; do \
		go test ./coordinator/group -run '^$$' -fuzz $$target -fuzztime $(or $(FOR),3m) || exit 1; \
	done
	go test ./coordinator/group/streams -run '^$$' -fuzz FuzzTopology -fuzztime $(or $(FOR),3m)

groups-bench:
	go test ./coordinator/group/... -p 1 -timeout 10m -run '^$$' -bench . -benchtime 20x
