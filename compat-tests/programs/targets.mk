.PHONY: install-clients clients tools tools-long applications migration import-bench

# BOOTSTRAP=host:port tests that cluster in place of an embedded Klamm, and RUN=pattern selects tests.
# The tests mostly wait for timers in the programs, so more of them run at once than there are cores.
OUTSIDE_FLAGS = -count=1 -timeout 15m -run '$(RUN)' -outside -bootstrap '$(BOOTSTRAP)'

install-clients: reference
	@compat-tests/programs/clients/install.sh

clients: install-clients
	go test ./compat-tests/programs/clients -parallel 8 $(OUTSIDE_FLAGS)

tools: reference
	go test ./compat-tests/programs/tools -parallel 3 $(OUTSIDE_FLAGS)

tools-long: reference
	go test ./compat-tests/programs/tools/long -parallel 2 $(OUTSIDE_FLAGS)

applications: reference compat-tests/programs/applications/installed/pom.xml
	go test ./compat-tests/programs/applications -parallel 3 $(OUTSIDE_FLAGS)

# Imports from three nodes of Kafka under load, through crashes, and has Java applications carry on.
migration: reference
	go test ./compat-tests/programs/applications -count=1 -timeout 15m -v -migration -run TestMigration

# Measures an import beside a plain fetch and MirrorMaker 2, on MIB of records and on ten times that.
import-bench: reference compat-tests/programs/applications/installed/pom.xml
	go test ./compat-tests/programs/applications -count=1 -timeout 30m -v -migration -run TestImportRate -import-mib $(or $(MIB),200)

compat-tests/programs/applications/installed/pom.xml: compat-tests/programs/applications/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory=installed/jars -DmarkersDirectory=installed
	cp $< $@
