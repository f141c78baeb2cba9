package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// section is a generated part of the page.
type section struct {
	name string
	text string
}

func (r *Results) sections() []section {
	return []section{
		{"machine", "Measured on " + r.Machine + ".\n"},
		{"comparison", r.comparison(againstKafka, Klamm, Kafka, Kfake)},
		{"floor", r.floorTable()},
		{"details", r.comparison(details, Klamm, Kafka, Kfake)},
		{"tools", r.comparison(tools, Klamm, Kafka)},
		{"growth", r.growthTable()},
		{"neighbours", r.neighboursTable()},
		{"warmth", r.warmth()},
	}
}

// Tables returns Markdown, without the rows that have no samples.
func (r *Results) Tables() (text string) {
	for _, s := range r.sections() {
		if s.text != "" {
			text += s.text + "\n"
		}
	}
	return text
}

// Publish replaces what stands between <!-- name --> and <!-- end --> in a page with each table, and
// writes the chart and the samples beside it.
func (r *Results) Publish(page string) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	text := string(old)
	for _, s := range r.sections() {
		opening, closing := "<!-- "+s.name+" -->\n", "<!-- end -->"
		before, rest, isOpened := strings.Cut(text, opening)
		_, after, isClosed := strings.Cut(rest, closing)
		switch {
		case !isOpened || !isClosed:
			return fmt.Errorf("%s has no place marked for %q", page, s.name)
		case s.text == "":
			return fmt.Errorf("there are no samples for %q", s.name)
		}
		text = before + opening + "\n" + s.text + "\n" + closing + after
	}
	stem := strings.TrimSuffix(page, filepath.Ext(page))
	if err := r.Save(stem + ".json"); err != nil {
		return err
	}
	if err := os.WriteFile(stem+".svg", r.Chart(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(page, []byte(text), 0o644)
}

// klammsFlags are what the benchmark gives Klamm to match Kafka's durability. They are not
// the default, so they stand beside Klamm's figures wherever those are shown.
const klammsFlags = "--sync off"

const klammsName = "Klamm, `" + klammsFlags + "`"

var displayNames = map[string]string{Klamm: klammsName, Kafka: "Kafka", Kfake: "kfake"}

func markdown(header []string, lines [][]string) string {
	if len(lines) == 0 {
		return ""
	}
	text := "| " + strings.Join(header, " | ") + " |\n" + strings.Repeat("|---", len(header)) + "|\n"
	for _, cells := range lines {
		text += "| " + strings.Join(cells, " | ") + " |\n"
	}
	return text
}

func ratio(f figure) string {
	if f.runs == 0 {
		return ""
	}
	return format(f.median) + "×"
}

// coldCompilerShare is the part of its CPU time above which a JVM that compiles is no fair opponent.
const coldCompilerShare = 0.1

func (r *Results) comparison(rows []row, systems ...string) string {
	header := []string{"Measure"}
	for _, system := range systems {
		header = append(header, displayNames[system])
	}
	var lines [][]string
	for _, w := range rows {
		cells, lead := []string{w.title()}, ratio(r.advantage(w))
		for _, system := range systems {
			cells = append(cells, r.of(w, system).String())
		}
		if strings.Join(cells[1:], "") == "" {
			continue
		}
		if lead != "" && r.figure(w.workload, Kafka, "compiler_share").median > coldCompilerShare {
			lead += ", **unproven**: Kafka was not warm"
		}
		lines = append(lines, append(cells, lead))
	}
	return markdown(append(header, "Klamm's lead on Kafka"), lines)
}

func (r *Results) floorTable() string {
	var lines [][]string
	for _, w := range againstFloor {
		floor := r.of(w, Floor)
		if cost := r.of(w, Klamm).over(floor); cost.runs > 0 {
			lines = append(lines, []string{w.title(), floor.String(), ratio(cost)})
		}
	}
	return markdown([]string{"Measure", "The floor", "Cost of " + klammsName}, lines)
}

func (r *Results) growthTable() string {
	var lines [][]string
	for _, g := range growths {
		small := func(metric string) figure { return r.figure(g.workload+"-tenth", Klamm, metric) }
		large := func(metric string) figure { return r.figure(g.workload, Klamm, metric) }
		growth := func(metric string) string { return ratio(large(metric).over(small(metric))) }
		if growth("seconds") != "" {
			lines = append(lines, []string{
				g.label, growth("seconds"), growth("cpu_s"), small("peak_mib").String(), large("peak_mib").String(),
			})
		}
	}
	return markdown([]string{
		klammsName, "Growth of time", "Growth of CPU time", "Peak memory, MiB", "At ten times the size",
	}, lines)
}

func (r *Results) neighboursTable() string {
	var lines [][]string
	for _, w := range neighbours {
		alone, beside := w, w
		alone.metric, beside.metric = "alone_"+w.metric, "beside_"+w.metric
		if f := r.of(alone, Klamm); f.runs > 0 {
			lines = append(lines, []string{w.title(), f.String(), r.of(beside, Klamm).String()})
		}
	}
	return markdown([]string{klammsName, "Alone", "Beside"}, lines)
}

// warmth says how far Kafka's JVMs were from having compiled everything.
func (r *Results) warmth() string {
	var shares []string
	for _, w := range againstKafka {
		share := r.figure(w.workload, Kafka, "compiler_share")
		if text := fmt.Sprintf("`%s` %.0f%%", w.workload, 100*share.median); share.runs > 0 && !slices.Contains(shares, text) {
			shares = append(shares, text)
		}
	}
	if len(shares) == 0 {
		return ""
	}
	return "In the measured runs, with their set-up and checks, compiling still took this share of Kafka's CPU time: " +
		strings.Join(shares, ", ") + ".\n"
}
