package config

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/configuration.md")

const (
	referencePath   = "../../docs/configuration.md"
	generatedMarker = "<!-- The rest of this page is generated: go test ./broker/config -update -->\n"
)

func TestReferenceIsCurrent(t *testing.T) {
	data, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	page := strings.ReplaceAll(string(data), "\r\n", "\n")
	prose, _, found := strings.Cut(page, generatedMarker)
	require.True(t, found, "the page has lost its marker")

	var want strings.Builder
	want.WriteString(prose + generatedMarker)
	writeBrokerTables(&want)
	writeResourceTables(&want)
	writeUnusedTable(&want)
	if *update {
		require.NoError(t, os.WriteFile(referencePath, []byte(want.String()), 0o644))
		return
	}
	require.True(t, want.String() == page, "docs/configuration.md is out of date: run go test ./broker/config -update")
}

func sortedByName(all []*definition) []*definition {
	return slices.SortedFunc(slices.Values(all), func(a, b *definition) int { return cmp.Compare(a.name, b.name) })
}

func writeBrokerTables(page *strings.Builder) {
	byArea := map[string][]*definition{}
	for _, d := range sortedByName(brokerSettings.all) {
		byArea[d.area] = append(byArea[d.area], d)
	}
	areas := []string{areaNode, areaNetwork, areaQuorum, areaTopics, areaDefaults, areaLog, areaReplication}
	for _, area := range slices.Sorted(maps.Keys(byArea)) {
		if !slices.Contains(areas, area) {
			areas = append(areas, area)
		}
	}
	page.WriteString("\n## Broker settings\n")
	for _, area := range areas {
		fmt.Fprintf(page, "\n### %s\n\n| Setting | Values | Default | Dynamic | Meaning |\n|---|---|---|---|---|\n", area)
		for _, d := range byArea[area] {
			dynamic := map[bool]string{true: "yes"}[d.dynamic]
			fmt.Fprintf(page, "| `%s` | %s | %s | %s | %s |\n", d.name, valuesCell(d), defaultCell(d), dynamic, prose(d.doc))
		}
	}
}

func writeResourceTables(page *strings.Builder) {
	for _, resource := range slices.Sorted(maps.Keys(resourceKinds)) {
		kind := resourceKinds[resource]
		fmt.Fprintf(page, "\n## Settings of a %s\n\n| Setting | Values | Default | Default set by | Meaning |\n|---|---|---|---|---|\n", kind.noun)
		for _, d := range sortedByName(kind.all) {
			var from string
			if len(d.fallbacks) > 0 {
				from = "`" + d.fallbacks[0].from.name + "`"
			}
			fmt.Fprintf(page, "| `%s` | %s | %s | %s | %s |\n", d.name, valuesCell(d), defaultCell(d), from, prose(d.doc))
		}
	}
}

func writeUnusedTable(page *strings.Builder) {
	page.WriteString("\n## Kafka settings that Klamm does not honour\n\n| If set | Why | Settings |\n|---|---|---|\n")
	outcomes := map[treatment]string{noticed: "Notice", warned: "Warning", refused: "Stops the start"}
	var names []string
	for i, family := range unusedSettings {
		names = append(names, family.names...)
		if next := unusedSettings[min(i+1, len(unusedSettings)-1)]; next.names[0] != family.names[0] &&
			next.reason == family.reason && next.treatment == family.treatment && next.harmless == family.harmless {
			continue
		}
		outcome := outcomes[family.treatment]
		if family.harmless != "" {
			outcome += ", unless `" + family.harmless + "`"
		}
		slices.Sort(names)
		fmt.Fprintf(page, "| %s | %s. | `%s` |\n", outcome, strings.ToUpper(family.reason[:1])+family.reason[1:], strings.Join(names, "`, `"))
		names = nil
	}
}

func valuesCell(d *definition) string {
	parts := []string{strings.ToLower(d.wire.String())}
	for _, c := range d.checks {
		if c.allowed != "" {
			parts = append(parts, prose(c.allowed))
		}
	}
	return strings.Join(parts, ": ")
}

func defaultCell(d *definition) string {
	switch d.defaultText {
	case "":
		return ""
	case noLimit:
		return "no limit"
	}
	return "`" + d.defaultText + "`"
}

// prose keeps Markdown from reading names such as __consumer_offsets as emphasis.
func prose(text string) string {
	return strings.NewReplacer("__", `\_\_`, "*", `\*`, "|", `\|`).Replace(text)
}
