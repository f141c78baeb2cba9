.PHONY: command-line-kafka command-line-fuzz

# Runs the tests of the client commands against Apache Kafka.
command-line-kafka: reference
	go run ./compat-tests/reference/cmd/reference-kafka -set log.cleaner.backoff.ms=100 \
		sh -c 'go test ./cmd/klamm/client -count=1 -timeout 15m -parallel 8 -run "OnAnyKafka/$(RUN)" -bootstrap "$$BOOTSTRAP"'

# Fuzzes the formats that klamm produce reads, for FOR each.
command-line-fuzz:
	go test ./broker/tools -run '^$$' -fuzz FuzzLines -fuzztime $(or $(FOR),1m)
	go test ./broker/tools -run '^$$' -fuzz FuzzRecordJSON -fuzztime $(or $(FOR),1m)
