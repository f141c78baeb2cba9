.PHONY: schemas-avro schemas-properties schemas-fuzz

# Compares with Apache Avro's Java library, on PAIRS pairs of schemas. Needs Java 17 and Maven.
schemas-avro: compat-tests/schemas/installed/pom.xml
	go test ./compat-tests/schemas -count 1 -v -run TestAvroAgreesWithJava -java-pairs $(or $(PAIRS),5000) -seed $(or $(SEED),1)

compat-tests/schemas/installed/pom.xml: compat-tests/schemas/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory=installed/jars -DmarkersDirectory=installed
	cp $< $@

# `make test` runs the same with fewer pairs.
schemas-properties:
	go test ./compat-tests/schemas -count 1 -v -run Readable -pairs $(or $(PAIRS),100000) -seed $(or $(SEED),1)

schemas-fuzz:
	for target in FuzzAvro FuzzProtobuf FuzzJSONSchema; do \
		go test ./broker/registry/schema -run '^$$' -fuzz $$target -fuzzminimizetime 20x -fuzztime $(or $(FOR),3m) || exit 1; \
	done
