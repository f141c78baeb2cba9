.PHONY: suites suites-quick

# Runs the client libraries' own tests. BROKER=kafka runs them on Apache Kafka,
# SUITE=sarama picks a library, and RUN=pattern picks tests.
suites: $(if $(filter kafka,$(BROKER)),reference)
	go run ./compat-tests/library-tests -broker $(or $(BROKER),klamm) -run '$(RUN)' $(SUITE)

# franz-go's tests on one node of Klamm, with fewer records. It needs only Go.
suites-quick:
	go run ./compat-tests/library-tests -quick franz-go
