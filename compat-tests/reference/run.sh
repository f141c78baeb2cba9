#!/bin/sh
# usage: run.sh tool|service MAIN_CLASS [ARGUMENT...]
#
# Every launcher in bin/ ends here. A tool starts cheaply: C1 only, serial GC,
# shared classes. A service gets the collector and heap that Kafka's broker
# ships with, so that measurements are fair; KAFKA_QUICK_START=1 runs it as a tool.
# CLASSPATH, KAFKA_OPTS, KAFKA_HEAP_OPTS and KAFKA_JVM_PERFORMANCE_OPTS work as
# in Kafka's scripts, and KAFKA_LOG_LEVEL sets the log level (default WARN).
set -euf
here=$(cd "$(dirname "$0")" && pwd)
lib=$(cd "$here/lib" && pwd -P)
kind=$1
shift

if [ "$kind" = tool ] || [ -n "${KAFKA_QUICK_START:-}" ]; then
	heap="-Xms64m -Xmx768m"
	tuning="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
	if [ -f "$lib/classes.jsa" ]; then
		tuning="$tuning -XX:SharedArchiveFile=$lib/classes.jsa -Xlog:cds*=off"
	fi
else
	heap="-Xms1G -Xmx1G"
	tuning="-server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35"
	tuning="$tuning -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15"
fi

# shellcheck disable=SC2086 # each variable holds several options
exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" ${KAFKA_HEAP_OPTS:-$heap} ${KAFKA_JVM_PERFORMANCE_OPTS:-$tuning} \
	-Djava.awt.headless=true -Dlog4j2.configurationFile="$here/log4j2.properties" ${KAFKA_OPTS:-} \
	-cp "$lib/jars/*${CLASSPATH:+:$CLASSPATH}" "$@"
