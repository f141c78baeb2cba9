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
		{"synced", r.comparison(synced, []string{KlammSynced, KafkaSynced, Kafka}, bothSynced, bothDefaults)},
		{"synced-floor", r.comparison(r.runBy(FloorSynced, synced), []string{FloorSynced},
			contest{"Rate of " + displayNames[KlammSynced], KlammSynced, FloorSynced})},
		{"comparison", r.comparison(againstKafka, []string{Klamm, Kafka, Kfake}, neitherSynced)},
		{"floor", r.floorTable()},
		{"details", r.comparison(details, []string{Klamm, Kafka, Kfake}, neitherSynced)},
		{"tools", r.comparison(tools, []string{Klamm, Kafka}, neitherSynced)},
		{"idle", r.comparison(idle, []string{Klamm})},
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
	rows := r.runBy(Baseline, slices.Concat(againstKafka, details, tools, idle))
	return text + r.comparison(rows, []string{Klamm, Baseline}, contest{"Lead on the baseline", Klamm, Baseline})
}

func (r *Results) runBy(system string, rows []row) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(w row) bool { return r.of(w, system).runs == 0 })
}

// Publish replaces what stands between <!-- name --> and <!-- end --> in a page with each table, and
// writes the chart and the samples beside it.
func (r *Results) Publish(page string) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	r.Samples = slices.DeleteFunc(r.Samples, func(s Sample) bool { return s.System == Baseline })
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

var displayNames = map[string]string{
	Klamm: klammsName, Kafka: "Kafka, not synced (its default)", Kfake: "kfake", Baseline: "The baseline",
	KlammSynced: "Klamm, synced (its default)", KafkaSynced: "Kafka, synced (`flush.messages=1`)", FloorSynced: "The floor, synced",
}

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

func (r *Results) comparison(rows []row, systems []string, contests ...contest) string {
	header := []string{"Measure"}
	for _, system := range systems {
		header = append(header, displayNames[system])
	}
	for _, c := range contests {
		header = append(header, c.title)
	}
	var lines [][]string
	for _, w := range rows {
		cells := []string{w.title()}
		for _, system := range systems {
			cells = append(cells, r.of(w, system).String())
		}
		if strings.Join(cells[1:], "") == "" {
			continue
		}
		for _, c := range contests {
			cells = append(cells, r.lead(w, c))
		}
		lines = append(lines, cells)
	}
	return markdown(header, lines)
}

func (r *Results) lead(w row, c contest) string {
	lead := ratio(r.advantage(w, c))
	if lead != "" && r.isUnproven(w, c) {
		lead += ", **unproven**: Kafka was not warm"
	}
	return lead
}

func (r *Results) isUnproven(w row, c contest) bool {
	return r.figure(w.workload, c.theirs, "compiler_share").median > coldCompilerShare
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
