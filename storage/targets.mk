# Long runs of the storage tests. `make test` has a slice of each but the benchmarks.

.PHONY: storage-crashes storage-kills storage-fuzz storage-bench

storage-crashes:
	go test ./storage -count 1 -v -run TestCrashes -crashes $(or $(CRASHES),10000)

storage-kills:
	go test ./compat-tests/chaos -count 1 -v -timeout 0 -run TestKillingALoneNode -lone-kills $(or $(KILLS),200)

storage-fuzz:
	for target in FuzzCheckpoints FuzzIndexes FuzzJournal FuzzSegments; do \
		go test ./storage -run '^$$' -fuzz $$target -fuzztime $(or $(FOR),3m) || exit 1; \
	done

storage-bench:
	go test ./compat-tests/bench -run '^$$' -bench Storage -benchtime 1x -timeout 30m
