// Package applications runs Kafka Streams, Kafka Connect and MirrorMaker 2 on
// Klamm. It is not offered to other programs.
package applications

import (
	"os/exec"
	"testing"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

const (
	connectWorker    = "org.apache.kafka.connect.cli.ConnectDistributed"
	standaloneWorker = "org.apache.kafka.connect.cli.ConnectStandalone"
	mirrorMaker      = "org.apache.kafka.connect.mirror.MirrorMaker"
)

// launch starts a main class of Connect with the JVM options that make it start quickly.
func launch(t *testing.T, class string, args ...string) *programs.Process {
	jvm := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", "installed/jars/*", class}
	return programs.Launch(t, exec.Command("java", append(jvm, args...)...))
}
