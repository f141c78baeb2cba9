#!/bin/sh
# Installs Apache Kafka's jars into lib/ and writes its launchers into bin/.
# Steps that are already done are skipped.
set -eu
cd "$(dirname "$0")"

for program in java mvn; do
	command -v $program >/dev/null || {
		echo "The reference Kafka needs Java 17 or later and Maven, but $program is not on the PATH." >&2
		exit 1
	}
done

install_jars() {
	echo "Installing Apache Kafka into compat-tests/reference/lib"
	rm -rf lib
	mvn --batch-mode --quiet dependency:copy-dependencies -DoutputDirectory="$PWD/lib/jars" -DmarkersDirectory="$PWD/lib"
	cp pom.xml lib/installed.xml
}

write_launchers() {
	mkdir -p bin
	grep -v '^#' launchers.txt | while read -r name kind class; do
		# shellcheck disable=SC2016 # the launcher expands these
		printf '#!/bin/sh\nexec "$(dirname "$0")/../run.sh" %s %s "$@"\n' "$kind" "$class" >"bin/$name.new"
		chmod +x "bin/$name.new"
		mv "bin/$name.new" "bin/$name"
	done
}

# Records the classes that a broker and the common tools load, and archives them.
# The JVM ignores an archive that another JVM version wrote.
share_classes() {
	echo "Archiving Kafka's classes for quick starts"
	lists=$(mktemp -d)
	trap 'rm -rf "$lists"' EXIT
	# shellcheck disable=SC2016 # the inner shell expands these
	KAFKA_OPTS="-XX:DumpLoadedClassList=$lists/%p.txt" go run ./cmd/reference-kafka sh -ec '
		echo record | bin/kafka-console-producer.sh --bootstrap-server "$BOOTSTRAP" --topic t
		bin/kafka-console-consumer.sh --bootstrap-server "$BOOTSTRAP" --topic t --group g --from-beginning --max-messages 1
		bin/kafka-consumer-groups.sh --bootstrap-server "$BOOTSTRAP" --describe --group g' >"$lists/log" 2>&1 || {
		cat "$lists/log" >&2
		exit 1
	}
	# A list's last line is cut short when its JVM was killed.
	for list in "$lists"/*.txt; do sed -e '$d' -e 's/ id: .*//' "$list"; done | awk '!seen[$0]++' >"$lists/all"
	KAFKA_OPTS="-Xshare:dump -XX:SharedClassListFile=$lists/all -XX:SharedArchiveFile=$PWD/lib/classes.new" ./run.sh tool >/dev/null
	mv -f lib/classes.new lib/classes.jsa
}

cmp -s pom.xml lib/installed.xml || install_jars
write_launchers
[ -f lib/classes.jsa ] || share_classes
