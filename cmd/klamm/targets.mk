.PHONY: command-line-kafka command-line-fuzz

# Runs the tests of the client commands against Apache Kafka: most on one node with ACLs, and the moves on three.
command-line-kafka: reference
	go test -c -o bin/client.test ./cmd/klamm/client
	go run ./compat-tests/reference/cmd/reference-kafka -set log.cleaner.backoff.ms=100 -set super.users=User:ANONYMOUS \
		-set authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer \
		sh -c 'bin/client.test -test.timeout 15m -test.parallel 8 -test.run "AnyKafka/$(RUN)" -bootstrap "$$BOOTSTRAP"'
	$(if $(RUN),,go run ./compat-tests/reference/cmd/reference-kafka -nodes 3 \
		sh -c 'bin/client.test -test.timeout 15m -test.run RebalanceDrain -bootstrap "$$BOOTSTRAP"')

# Fuzzes the formats that klamm produce reads, for FOR each.
command-line-fuzz:
	go test ./broker/tools -run '^$$' -fuzz FuzzLines -fuzztime $(or $(FOR),1m)
	go test ./broker/tools -run '^$$' -fuzz FuzzRecordJSON -fuzztime $(or $(FOR),1m)
