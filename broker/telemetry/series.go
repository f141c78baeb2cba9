package telemetry

import (
	"math"
	"slices"
	"strings"
	"time"
)

// One malformed or repeated series would make Prometheus refuse a whole scrape. So a pushed value
// gets its final name and labels here, and values that then look alike are one series.

const (
	maxHeldBytes     = 8 << 20 // of one broker's series
	maxClientSeries  = 2_000
	maxPointsPerPush = 2 * maxClientSeries // that are looked at
	maxLabels        = 16
	maxTextBytes     = 255
	// seriesBytes is what a series costs besides its text, here and while it is scraped.
	seriesBytes = 128

	standardPrefix = "org.apache.kafka."
	counterSuffix  = "_total"
	separator      = "\xff" // which UTF-8 never has
)

// ClientLabels are the names of Report.Labels.
var ClientLabels = []string{
	"user", "client_id", "client_instance_id", "client_software_name", "client_software_version",
}

// Report is what one client has pushed. It is immutable.
type Report struct {
	Labels []string
	Series []Series

	bytes   int
	expires time.Time
}

// Series is the latest value of one metric with one set of labels.
type Series struct {
	Value float64

	key     string // the name, and then each label's name and value, with separators between
	isDelta bool
	expires time.Time
}

// Describe returns valid names and values for Prometheus. Only a counter's name ends in _total.
func (s Series) Describe() (name string, isCounter bool, labelNames, labelValues []string) {
	parts := strings.Split(s.key, separator)
	for pair := range slices.Chunk(parts[1:], 2) {
		labelNames, labelValues = append(labelNames, pair[0]), append(labelValues, pair[1])
	}
	return parts[0], strings.HasSuffix(parts[0], counterSuffix), labelNames, labelValues
}

// next returns the report after a push. Deltas are added up. A sum that the push leaves out stays until
// it expires, since clients may leave out what has not changed. A gauge goes at once.
func (r Report) next(labels []string, pushed *pushedSeries, expires time.Time, roomBytes int) Report {
	series, now := pushed.series, time.Now()
	for i := range series {
		series[i].expires = expires
	}
	for _, old := range r.Series {
		if at, isPushed := pushed.byKey[old.key]; isPushed && series[at].isDelta {
			series[at].Value += old.Value
		} else if !isPushed && old.isDelta && now.Before(old.expires) && len(series) < maxClientSeries {
			series = append(series, old)
		}
	}
	next := Report{Labels: labels, expires: expires, bytes: len(strings.Join(labels, ""))}
	fitting := 0
	for ; fitting < len(series) && next.bytes+series[fitting].size() <= roomBytes; fitting++ {
		next.bytes += series[fitting].size()
	}
	if pushed.dropped += len(series) - fitting; fitting == 0 {
		return Report{}
	}
	next.Series = slices.Clone(series[:fitting])
	return next
}

func (s Series) size() int { return seriesBytes + len(s.key) }

// pushedSeries gathers the values of one push that a subscription asks for.
type pushedSeries struct {
	prefixes []string

	series          []Series
	byKey           map[string]int // positions in series
	points, dropped int
}

func (p *pushedSeries) wants(name []byte) bool {
	return slices.ContainsFunc(p.prefixes, func(prefix string) bool {
		return prefix == allMetrics || len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix
	})
}

func (p *pushedSeries) hasRoom() bool {
	return len(p.series) < maxClientSeries && p.points < maxPointsPerPush
}

func (p *pushedSeries) add(value point) {
	p.points++
	// A bad delta would spoil its sum for good.
	isBadDelta := value.isDelta &&
		(math.IsNaN(value.value) || math.IsInf(value.value, 0) || value.isMonotonic && value.value < 0)
	if isBadDelta || len(value.name) > maxTextBytes || len(value.attributes) > maxLabels {
		p.dropped++
		return
	}
	key := seriesKey(value)
	if _, isRepeated := p.byKey[key]; isRepeated {
		p.dropped++
		return
	}
	if p.byKey == nil {
		p.byKey = map[string]int{}
	}
	p.byKey[key] = len(p.series)
	p.series = append(p.series, Series{Value: value.value, key: key, isDelta: value.isDelta})
}

func seriesKey(value point) string {
	name := identifier(strings.TrimPrefix(string(value.name), standardPrefix))
	if isNamedCounter := strings.HasSuffix("_"+name, counterSuffix); value.isMonotonic {
		name = strings.TrimSuffix(name, counterSuffix) + counterSuffix
	} else if isNamedCounter {
		name += "_value"
	}
	var labels []attribute
	for _, a := range value.attributes {
		key := identifier(a.key)
		if key == "node" || slices.Contains(ClientLabels, key) {
			key = "exported_" + key // as Prometheus settles such a clash
		}
		// To Prometheus, an empty label is none.
		if a.value != "" && !slices.ContainsFunc(labels, func(l attribute) bool { return l.key == key }) {
			labels = append(labels, attribute{key, labelValue(a.value)})
		}
	}
	slices.SortFunc(labels, func(a, b attribute) int { return strings.Compare(a.key, b.key) })
	parts := []string{name}
	for _, l := range labels {
		parts = append(parts, l.key, l.value)
	}
	return strings.Join(parts, separator)
}

// identifier makes any text a name that begins with a letter.
func identifier(text string) string {
	isLetter := func(c rune) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }
	name := strings.Map(func(c rune) rune {
		if isLetter(c) || c >= '0' && c <= '9' {
			return c
		}
		return '_'
	}, text)
	if name == "" || !isLetter(rune(name[0])) {
		return "x" + name
	}
	return name
}

func clip[Text string | []byte](text Text) string { return string(text[:min(len(text), maxTextBytes)]) }

// labelValue makes any bytes a label's value, which must be UTF-8.
func labelValue(text string) string { return strings.Clone(strings.ToValidUTF8(clip(text), "\uFFFD")) }
