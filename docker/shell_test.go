//go:build containers && linux

package docker

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func asFlags(variables string) (flags []string) {
	for variable := range strings.FieldsSeq(variables) {
		flags = append(flags, "-e", variable)
	}
	return flags
}

// Each module starts the container waiting, copies in a script that knows the published
// port, and waits for words in the log. These are the steps that they take between them.
func TestTheStepsOfTestcontainers(t *testing.T) {
	const (
		common = ` KAFKA_BROKER_ID=1 KAFKA_INTER_BROKER_LISTENER_NAME=BROKER KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1
			KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
			KAFKA_LOG_FLUSH_INTERVAL_MESSAGES=9223372036854775807 KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS=0 `
		listeners = "KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092,BROKER://0.0.0.0:9093"
		zooKeeper = common + listeners + " KAFKA_ZOOKEEPER_CONNECT=localhost:2181"
		kraft     = common + listeners + `,CONTROLLER://0.0.0.0:9094 CLUSTER_ID=4L6g3nShT-eMCtK--X86sw KAFKA_NODE_ID=1
			KAFKA_PROCESS_ROLES=broker,controller KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:9094`

		steps     = "/etc/confluent/docker/"
		advertise = "export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:32768,BROKER://3f2a9c:9093"
		format    = "sed -i /ZOOKEEPER/d " + steps + "configure\necho >" + steps + "ensure\n" +
			`echo 'kafka-storage format --ignore-formatted -t "$(kafka-storage random-uuid)" -c /etc/kafka/kafka.properties' >>` +
			steps + "configure\n"
		embedded = "echo clientPort=2181 >zookeeper.properties\nzookeeper-server-start zookeeper.properties &\n"
		inParts  = "source " + steps + "bash-config\n" + steps + "configure\n" + steps + "launch"

		running = "Transitioning from RECOVERY to RUNNING"
	)
	for name, module := range map[string]struct{ variables, script, words string }{
		"Java, Apache's":           {kraft, "/etc/kafka/docker/run", running},
		"Java and Node, Confluent": {kraft, format + steps + "run", running},
		"Go and Python":            {kraft, format + inParts, "Kafka Server started"},
		"Python, ZooKeeper":        {zooKeeper, embedded + inParts, "[KafkaServer id=1] started"},
		".NET and Node, ZooKeeper": {zooKeeper, embedded + advertise + ",\nexec " + steps + "run", "[KafkaServer id=1] started"},
	} {
		t.Run(name, func(t *testing.T) {
			const starter = "/testcontainers.sh"
			e := newEngine(t)
			c := e.create(e.join("3f2a9c"), shellImage, asFlags(module.variables)...)
			c.start("sh", "-c", "until [ -f "+starter+" ]; do sleep 0.1; done; "+starter)
			e.publish("32768", c.place, "9092")

			path := e.must(buildah("mount", c.name)...) + starter
			script := "#!/bin/bash\nset -e\n" + advertise + "\n" + module.script + "\n"
			require.NoError(t, os.WriteFile(path+".new", []byte(script), 0o755))
			require.NoError(t, os.Rename(path+".new", path))
			c.awaitLog(module.words)
			require.True(t, c.isHealthy())
			requireBothConnect(e, "localhost:32768", "3f2a9c:9093")
			if module.variables == zooKeeper {
				e.must(c.inside("nc", "-z", "localhost", "2181")...)
				e.must(c.inside("kafka-configs", "--alter", "--zookeeper", "localhost:2181", "--entity-type", "users",
					"--entity-name", "ann", "--add-config", "SCRAM-SHA-512=[password=secret]")...)
			}
		})
	}
}

func TestHealthChecksAndInitCommands(t *testing.T) {
	e := newEngine(t)
	volume := t.TempDir()
	require.NoError(t, os.Chown(volume, 1000, 0))
	scripts := t.TempDir()
	require.NoError(t, os.Chmod(scripts, 0o755))
	require.NoError(t, os.WriteFile(scripts+"/first.sh", []byte("touch /bitnami/kafka/ran"), 0o644))
	c := e.create(e.join("kafka"), shellImage, "-v", volume+":/bitnami/kafka", "-v", scripts+":/docker-entrypoint-initdb.d",
		"-e", "HOSTNAME_COMMAND=echo kafka", "-e", "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://_{HOSTNAME_COMMAND}:9092")
	_, err := execute("", c.inside("nc", "-z", "localhost", "9092")...)
	require.Error(t, err)
	c.start("/opt/bitnami/scripts/kafka/entrypoint.sh", "/opt/bitnami/scripts/kafka/run.sh")
	for _, command := range []string{
		"cub kafka-ready -b kafka:9092 1 60",
		"kafka-topics --bootstrap-server kafka:9092 --create --if-not-exists --topic orders --partitions 3",
		"/opt/kafka/bin/kafka-topics.sh --bootstrap-server=localhost:9092 --list | grep -x orders",
		"/opt/bitnami/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server localhost:9092 | grep 'kafka:9092 (id: 1'",
		"echo paid | kafka-console-producer --broker-list kafka:9092 --topic orders",
		"kafka-console-consumer --bootstrap-server kafka:9092 --topic orders --from-beginning --max-messages 1 | grep -x paid",
		"nc -vz -w 2 localhost 9092", "</dev/tcp/localhost/9092",
	} {
		e.must(c.inside("sh", "-c", command)...)
	}
	_, err = execute("", c.inside("kafka-mirror-maker.sh")...)
	require.ErrorContains(t, err, "use one of Kafka's images")
	require.FileExists(t, volume+"/ran")
	require.FileExists(t, volume+"/data/meta.properties")
}
