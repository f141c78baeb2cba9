.PHONY: registry-clients registry-kills registry-fuzz registry-bench

SCHEMA_CLIENTS = compat-tests/programs/schemas

# Confluent's clients for Python and Node, and franz-go's, on the schema registry.
registry-clients: $(SCHEMA_CLIENTS)/installed/requirements.txt $(SCHEMA_CLIENTS)/node/node_modules/.package-lock.json
	go test ./$(SCHEMA_CLIENTS) -count=1 -run Clients -outside

# Registers from many clients on three nodes, through kill -9 of each.
registry-kills:
	go test ./$(SCHEMA_CLIENTS) -count=1 -v -run Kill -outside

$(SCHEMA_CLIENTS)/installed/requirements.txt: $(SCHEMA_CLIENTS)/python/requirements.txt
	python3 -m venv --clear $(@D)/python
	$(@D)/python/bin/pip install --quiet --disable-pip-version-check --requirement $<
	cp $< $@

$(SCHEMA_CLIENTS)/node/node_modules/.package-lock.json: $(SCHEMA_CLIENTS)/node/package-lock.json
	cd $(<D) && npm ci --silent --no-audit --no-fund --ignore-scripts

# Fuzzes the API and the reading of _schemas, for FOR each.
registry-fuzz:
	go test ./broker/registry -run '^$$' -fuzz FuzzRequests -fuzzminimizetime 5x -fuzztime $(or $(FOR),3m)
	go test ./broker/registry/catalog -run '^$$' -fuzz FuzzApply -fuzzminimizetime 1s -fuzztime $(or $(FOR),3m)
	go test ./broker/registry/catalog -run '^$$' -fuzz FuzzDecode -fuzzminimizetime 1s -fuzztime $(or $(FOR),3m)

registry-bench:
	go test ./broker/registry -run '^$$' -bench Registry -benchtime 5s
