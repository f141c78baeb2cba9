// Package applications runs Kafka Streams, Kafka Connect and MirrorMaker 2 on
// Klamm. It is not offered to other programs.
package applications

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/outside"
)

const (
	connectWorker = "org.apache.kafka.connect.cli.ConnectDistributed"
	mirrorMaker   = "org.apache.kafka.connect.mirror.MirrorMaker"
)

// launch starts a main class of Connect with the JVM options that make it start quickly.
func launch(t *testing.T, class string, args ...string) *outside.Process {
	jvm := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", "installed/jars/*", class}
	return outside.Launch(t, exec.Command("java", append(jvm, args...)...))
}

func writeProperties(t *testing.T, settings map[string]string) (path string) {
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	path = filepath.Join(t.TempDir(), "settings.properties")
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}
