.PHONY: conformance conformance-kafka differential differential-long

# NODES=3 starts a cluster of three, RUN=fetch picks a feature or case, JSON=file also writes the results.
NODES ?= 1
conformance_flags = -count=1 -timeout 20m -run 'TestConformance/$(RUN)' -table -nodes $(NODES) $(if $(JSON),-json-report $(abspath $(JSON)))

# Grades the cluster at BOOTSTRAP=host:port, or an embedded Klamm without it.
conformance:
	@cd compat-tests/conformance && go test $(conformance_flags) $(if $(BOOTSTRAP),-bootstrap $(BOOTSTRAP))

# Runs the same cases on Apache Kafka. One that fails there is a wrong case.
conformance-kafka: reference
	@cd compat-tests/conformance && go test $(conformance_flags) -kafka

# Compares Klamm's replies with Kafka's: every wire case, and a short slice of the random sequences.
differential: reference
	go test ./compat-tests/differential -count=1 -timeout 20m -compare -nodes $(NODES) $(if $(RUN),-run 'TestAgainstKafka/scripted/$(RUN)')

# Compares 1,000 random sequences, from SEED on.
differential-long: reference
	go test ./compat-tests/differential -count=1 -timeout 60m -v -compare -run 'TestAgainstKafka/random/$(RUN)' -sequences 1000 -seed $(or $(SEED),1)
