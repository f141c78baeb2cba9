.PHONY: reference

# Installs Apache Kafka and its console tools as test dependencies. Needs Java 17 and Maven.
reference:
	@compat-tests/reference/install.sh
