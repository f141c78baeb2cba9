package reference

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

const exporterClass = "ReadingExporter"

// compileExporter builds the plug-in without which Kafka has no client telemetry.
func compileExporter(ctx context.Context, into string) error {
	dir, err := Dir()
	if err != nil {
		return err
	}
	jars, _ := filepath.Glob(filepath.Join(dir, "lib", "jars", "kafka-clients-*[0-9].jar")) // the pattern is valid
	if len(jars) != 1 {
		return fmt.Errorf("want one kafka-clients jar, and found %q", jars)
	}
	output, err := exec.CommandContext(ctx, "javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none",
		"-cp", jars[0], "-d", into, filepath.Join(dir, exporterClass+".java")).CombinedOutput()
	if err != nil {
		return fmt.Errorf("compiling %s: %w\n%s", exporterClass, err, output)
	}
	return nil
}
