package main

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The collector's settings belong to a process, so the test runs in one of its own.
func TestGOGCIsRaisedOnlyWhileTheHeapIsSmall(t *testing.T) {
	const childVariable = "KLAMM_TEST_COLLECTOR"
	if os.Getenv(childVariable) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), childVariable+"=1", "GOGC=")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	awaitPercent := func(isRight func(uint64) bool) {
		t.Helper()
		require.Eventually(t, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return isRight(percent[0].Value.Uint64())
		}, time.Minute, time.Millisecond)
	}
	spaceOutCollections()
	large := make([]byte, garbageBytes)
	awaitPercent(func(percent uint64) bool { return percent == leastGCPercent })
	runtime.KeepAlive(large)
	awaitPercent(func(percent uint64) bool { return percent > leastGCPercent })
}
