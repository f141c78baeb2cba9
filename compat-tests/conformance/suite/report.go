package suite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"text/tabwriter"
)

// Report collects results by feature. Each version of a case counts once. It is safe for concurrent use.
type Report struct {
	mu       sync.Mutex
	features map[string]*featureReport
}

type tally struct {
	Pass int `json:"pass"`
	Fail int `json:"fail"`
	Skip int `json:"skip"`
}

type featureReport struct {
	Name string `json:"name"`
	tally
	Cases []caseReport `json:"cases"`
}

type caseReport struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Message string `json:"message,omitempty"`
}

func (t *tally) count(status Status) {
	switch status {
	case Passed:
		t.Pass++
	case Failed:
		t.Fail++
	case Skipped:
		t.Skip++
	}
}

// Add counts one result.
func (r *Report) Add(v Variant, result Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.features == nil {
		r.features = map[string]*featureReport{}
	}
	feature := r.features[v.Feature]
	if feature == nil {
		feature = &featureReport{Name: v.Feature}
		r.features[v.Feature] = feature
	}
	feature.count(result.Status)
	feature.Cases = append(feature.Cases, caseReport{Name: v.Path(), Status: result.Status, Message: result.Message})
}

func (r *Report) sorted() (features []*featureReport, total tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.features)) {
		feature := r.features[name]
		slices.SortFunc(feature.Cases, func(a, b caseReport) int { return cmp.Compare(a.Name, b.Name) })
		for _, c := range feature.Cases {
			total.count(c.Status)
		}
		features = append(features, feature)
	}
	return features, total
}

// WriteTable writes the counts by feature, and then the reasons for skips.
func (r *Report) WriteTable(w io.Writer) error {
	features, total := r.sorted()
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "FEATURE\tPASS\tFAIL\tSKIP")
	skips := map[string]int{}
	for _, f := range features {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", f.Name, f.Pass, f.Fail, f.Skip)
		for _, c := range f.Cases {
			if c.Status == Skipped {
				skips[c.Message]++
			}
		}
	}
	fmt.Fprintf(table, "total\t%d\t%d\t%d\n", total.Pass, total.Fail, total.Skip)
	for _, reason := range slices.Sorted(maps.Keys(skips)) {
		fmt.Fprintf(table, "%d skipped: %s\n", skips[reason], reason)
	}
	return table.Flush()
}

// WriteJSON writes every result to a file.
func (r *Report) WriteJSON(path string) error {
	features, total := r.sorted()
	data, err := json.MarshalIndent(struct {
		tally
		Features []*featureReport `json:"features"`
	}{total, features}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}
