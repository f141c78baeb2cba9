//go:build synctests

package sim

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to run")
	seedCount = flag.Uint64("seeds", 20, "how many seeds to run")
	traceDir  = flag.String("traces", "", "a directory in which to write the full trace of each seed that fails")
	traceAll  = flag.Bool("trace-all", false, "also write the traces of seeds that pass")
	hunted    = flag.String("hunt", "", "a pattern for the kinds of anomaly that TestHunt looks for")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // a run allocates much and keeps little
	m.Run()
}

func chosenSeeds() (seeds []uint64) {
	for i := range *seedCount {
		seeds = append(seeds, *firstSeed+i)
	}
	return seeds
}

func TestSeeds(t *testing.T) {
	var counted, idle, acknowledged, total int
	fired, kinds := map[string]int{}, map[string]int{}
	for _, f := range faults {
		fired[f.name] = 0
	}
	for _, seed := range chosenSeeds() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			result := Run(t, seed)
			if *traceDir != "" && (*traceAll || len(result.Anomalies) > 0) {
				require.NoError(t, os.WriteFile(filepath.Join(*traceDir, fmt.Sprintf("seed-%d.txt", seed)), []byte(result.Trace()), 0o600))
			}
			switch {
			case len(result.Anomalies) > 0:
				t.Errorf("seed %d failed; try again with -seed %d -seeds 1 -count 20 -traces DIR\n%s", seed, seed, result.Timeline())
			case result.Acknowledged == 0 || len(result.Faults) == 0:
				idle++
			default:
				counted++
				kinds[result.scenario.kind()]++
				acknowledged += result.Acknowledged
				for name, count := range result.Faults {
					fired[name] += count
					total += count
				}
			}
		})
	}
	if counted == 0 && !t.Failed() {
		t.Error("no seed had both an acknowledged write and a fault")
	}
	t.Logf("%d seeds passed, with %d acknowledged writes and %d faults; %d more had no write or no fault", counted, acknowledged, total, idle)
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		t.Logf("%8d seeds with %s", kinds[kind], kind)
	}
	for _, name := range slices.Sorted(maps.Keys(fired)) {
		t.Logf("%8d %s", fired[name], name)
	}
}

// TestHunt is what runs in a build with a planted bug. It passes once a seed shows the bug.
func TestHunt(t *testing.T) {
	if *hunted == "" {
		t.Skip("it is for builds with a planted bug")
	}
	wanted, firstOfAnyKind := regexp.MustCompile(*hunted), ""
	for _, seed := range chosenSeeds() {
		for _, anomaly := range Run(t, seed).Anomalies {
			firstOfAnyKind = cmp.Or(firstOfAnyKind, fmt.Sprintf("seed %d, %s", seed, anomaly.Kind))
			if wanted.MatchString(string(anomaly.Kind)) {
				t.Logf("caught by seed %d as %s: %s (first sign: %s)", seed, anomaly.Kind, anomaly.Detail, firstOfAnyKind)
				return
			}
		}
	}
	t.Errorf("no seed showed an anomaly that matches %q (first other sign: %s)", *hunted, firstOfAnyKind)
}
