.PHONY: request-fuzz backup-fuzz

# Fuzzes every API's decoding and dispatch, and the logins, for FOR each.
request-fuzz:
	go test ./broker/node -run '^$$' -fuzz FuzzRequests -fuzztime $(or $(FOR),3m)
	go test ./protocol -run '^$$' -fuzz FuzzCountEntries -fuzztime $(or $(FOR),3m)
	go test ./broker/node -run '^$$' -fuzz FuzzLogin -fuzztime $(or $(FOR),3m)
	go test ./protocol/scram -run '^$$' -fuzz FuzzExchange -fuzztime $(or $(FOR),3m)
	go test ./broker/telemetry -run '^$$' -fuzz FuzzReadOTLP -fuzztime $(or $(FOR),3m)

# Fuzzes the reader of backup files, for FOR.
backup-fuzz:
	go test ./broker/tools/transfer -run '^$$' -fuzz FuzzFile -fuzztime $(or $(FOR),3m)
