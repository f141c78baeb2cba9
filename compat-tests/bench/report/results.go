// Package report keeps the benchmark's samples in a file, and makes tables and a chart of them.
//
// It is not offered to other programs.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
)

// The systems. One whose name has no suffix replies without syncing, and is named as its program is.
const (
	Klamm = "klamm"
	Kafka = "kafka"
	Kfake = "kfake"
	Floor = "floor"
	// Baseline is another build of Klamm. Its figures are printed, and not published.
	Baseline = "baseline"

	SyncedSuffix = "-synced"
	KlammSynced  = Klamm + SyncedSuffix
	KafkaSynced  = Kafka + SyncedSuffix
	FloorSynced  = Floor + SyncedSuffix
)

// Systems lists those that run unless others are asked for.
var Systems = []string{Klamm, KlammSynced, Kafka, KafkaSynced, Kfake, Floor, FloorSynced}

// Metrics are the figures of one run. Each name ends in its unit.
type Metrics map[string]float64

// With adds more to m under a prefix, and returns m.
func (m Metrics) With(prefix string, more Metrics) Metrics {
	for name, value := range more {
		m[prefix+name] = value
	}
	return m
}

// Sample is one run of a workload on a system.
type Sample struct {
	Workload string `json:"workload"`
	System   string `json:"system"`
	// WarmUp marks a run that does not count.
	WarmUp      bool    `json:"warm_up,omitempty"`
	LoadAverage float64 `json:"load_average"`
	Metrics     Metrics `json:"metrics"`
}

func (s Sample) String() string {
	text := s.System
	if s.WarmUp {
		text += " (warm-up)"
	}
	for _, name := range slices.Sorted(maps.Keys(s.Metrics)) {
		text += fmt.Sprintf(" %s=%s", name, format(s.Metrics[name]))
	}
	return text
}

// Results are samples in the order in which they were taken.
type Results struct {
	Machine string   `json:"machine"`
	Samples []Sample `json:"samples"`
}

// Load returns no samples if the file does not exist.
func Load(path string) (*Results, error) {
	r := new(Results)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	return r, json.Unmarshal(data, r)
}

// Save replaces the file in one step. It writes a sample to a line, with five significant digits.
func (r *Results) Save(path string) error {
	machine, err := json.Marshal(r.Machine)
	if err != nil {
		return err
	}
	text := fmt.Appendf(nil, `{"machine":%s,"samples":[`, machine)
	for i, s := range r.Samples {
		s.Metrics = maps.Clone(s.Metrics)
		for name, value := range s.Metrics {
			s.Metrics[name] = round(value, 5)
		}
		line, err := json.Marshal(s)
		if err != nil {
			return err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, '\n'), line...)
	}
	if err := os.WriteFile(path+".new", append(text, "\n]}\n"...), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Forget drops a workload's samples of these systems.
func (r *Results) Forget(workload string, systems []string) {
	r.Samples = slices.DeleteFunc(r.Samples, func(s Sample) bool { return s.Workload == workload && slices.Contains(systems, s.System) })
}

// figure sums up the measured runs of one metric.
type figure struct {
	median, least, most float64
	runs                int
}

func (r *Results) figure(workload, system, metric string) figure {
	var values []float64
	for _, s := range r.Samples {
		if value, ok := s.Metrics[metric]; ok && s.Workload == workload && s.System == system && !s.WarmUp {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return figure{}
	}
	slices.Sort(values)
	n := len(values)
	return figure{median: (values[(n-1)/2] + values[n/2]) / 2, least: values[0], most: values[n-1], runs: n}
}

func (f figure) times(factor float64) figure {
	return figure{f.median * factor, f.least * factor, f.most * factor, f.runs}
}

// over returns the ratio of the medians, within those of the extremes.
func (f figure) over(g figure) figure {
	if f.runs == 0 || g.runs == 0 {
		return figure{}
	}
	return figure{f.median / g.median, f.least / g.most, f.most / g.least, min(f.runs, g.runs)}
}

func (f figure) String() string {
	if f.runs == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s–%s)", format(f.median), format(f.least), format(f.most))
}

func round(value float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', digits-1, 64), 64)
	return rounded
}

// format keeps three significant digits, and separates thousands.
func format(value float64) string {
	value = round(value, 3)
	decimals := 0
	if value != 0 {
		decimals = min(max(2-int(math.Floor(math.Log10(math.Abs(value)))), 0), 3)
	}
	text := strconv.FormatFloat(value, 'f', decimals, 64)
	for at := len(text) - 3; decimals == 0 && at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}
