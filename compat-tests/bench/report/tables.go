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
		{"targets", r.comparison(againstKafka, Klamm, Kafka, Kfake)},
		{"bounds", r.boundsTable()},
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

var displayNames = map[string]string{Klamm: "Klamm", Kafka: "Kafka", Kfake: "kfake", Floor: "the floor"}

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

func verdict(target float64, isMet bool) string {
	if isMet {
		return fmt.Sprintf("%g×, met", target)
	}
	return fmt.Sprintf("%g×, **missed**", target)
}

func (r *Results) comparison(rows []row, systems ...string) string {
	header, hasTargets := []string{"Measure"}, rows[0].target > 0
	for _, system := range systems {
		header = append(header, displayNames[system])
	}
	if header = append(header, "Klamm's lead on Kafka"); hasTargets {
		header = append(header, "Target")
	}
	var lines [][]string
	for _, w := range rows {
		cells, lead := []string{w.title()}, r.advantage(w)
		for _, system := range systems {
			cells = append(cells, r.of(w, system).String())
		}
		if strings.Join(cells[1:], "") == "" {
			continue
		}
		cells = append(cells, ratio(lead))
		switch {
		case w.target > 0 && lead.median >= w.target && r.figure(w.workload, Kafka, "compiler_share").median > coldCompilerShare:
			cells = append(cells, fmt.Sprintf("%g×, **unproven**: Kafka was not warm", w.target))
		case w.target > 0 && lead.runs > 0:
			cells = append(cells, verdict(w.target, lead.median >= w.target))
		case hasTargets:
			cells = append(cells, "")
		}
		lines = append(lines, cells)
	}
	return markdown(header, lines)
}

func (r *Results) boundsTable() string {
	var lines [][]string
	for _, b := range bounds {
		other := r.of(b.row, b.other)
		if cost := r.of(b.row, Klamm).over(other); cost.runs > 0 {
			against := displayNames[b.other]
			if b.other == Floor { // the main table has the others' figures
				against += ", " + other.String() + " " + b.unit.name
			}
			lines = append(lines, []string{b.label, against, ratio(cost), "within " + verdict(b.within, cost.median <= b.within)})
		}
	}
	return markdown([]string{"Measure", "Against", "Klamm's cost", "Target"}, lines)
}

func (r *Results) growthTable() string {
	var lines [][]string
	for _, g := range growths {
		cells := []string{g.label}
		for _, metric := range []string{"seconds", "peak_mib"} {
			small, large := r.figure(g.workload+"-tenth", Klamm, metric), r.figure(g.workload, Klamm, metric)
			cells = append(cells, small.String(), large.String(), ratio(large.over(small)))
		}
		cpu := r.figure(g.workload, Klamm, "cpu_s").over(r.figure(g.workload+"-tenth", Klamm, "cpu_s"))
		if cells[3] != "" {
			lines = append(lines, append(cells, ratio(cpu)))
		}
	}
	return markdown([]string{
		"Sizes", "Time, s", "At ten times", "Growth", "Peak memory, MiB", "At ten times", "Growth", "Growth of CPU time",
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
	return markdown([]string{"Measure", "Alone", "Beside"}, lines)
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
	return "The part of Kafka's CPU time that still went to compiling in the measured runs, set-up and checks included: " + strings.Join(shares, ", ") + ".\n"
}
