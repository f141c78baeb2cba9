#!/bin/sh
# Installs the pinned clients and builds their drivers into installed/.
# A client whose files have not changed is skipped.
set -eu
cd "$(dirname "$0")"

for program in java javac mvn python3 node npm kcat; do
	command -v $program >/dev/null || {
		echo "The client tests need $program, which is not on the PATH." >&2
		exit 1
	}
done

# usage: when_changed STEP FILE...
when_changed() {
	step=$1
	shift
	sum=$(cat "$@" | cksum)
	if [ "$sum" != "$(cat "installed/$step.sum" 2>/dev/null)" ]; then
		echo "Client tests: $step"
		"$step"
		echo "$sum" >"installed/$step.sum"
	fi
}

install_java3() {
	rm -rf installed/java3
	mvn --batch-mode --quiet --file java/pom.xml dependency:copy-dependencies \
		-DoutputDirectory="$PWD/installed/java3" -DmarkersDirectory="$PWD/installed"
}

# The 4.x client is the reference Kafka's. Sources named *4.java need its API.
compile_java() {
	rm -rf installed/classes3 installed/classes4
	find java -name '*.java' ! -name '*4.java' -exec javac -J-XX:TieredStopAtLevel=1 -proc:none -d installed/classes3 -cp 'installed/java3/*' {} +
	javac -J-XX:TieredStopAtLevel=1 -proc:none -d installed/classes4 -cp '../../reference/lib/jars/*' java/*.java
}

install_python() {
	python3 -m venv --clear installed/python
	installed/python/bin/pip install --quiet --disable-pip-version-check --requirement python/requirements.txt
	rm -rf installed/python-old
	installed/python/bin/pip install --quiet --disable-pip-version-check --requirement python/requirements-old.txt --target installed/python-old
}

install_kafkajs() {
	(cd kafkajs && npm ci --silent --no-audit --no-fund --ignore-scripts)
}

mkdir -p installed
when_changed install_java3 java/pom.xml
when_changed compile_java java/* ../../reference/pom.xml
when_changed install_python python/requirements*.txt
when_changed install_kafkajs kafkajs/package-lock.json
go build -C godriver -o ../installed/godriver .
go build -C godriver -modfile old.mod -o ../installed/godriver-old .
