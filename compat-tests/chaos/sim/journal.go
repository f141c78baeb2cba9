package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

// journal is what happened in a run, in order.
type journal struct {
	began time.Time

	mu        sync.Mutex
	entries   []entry
	anomalies []history.Anomaly
}

type entry struct {
	at     time.Duration
	source string // empty for the simulation's own doings
	text   string
	fields []zap.Field // formatted only if they are printed
}

func (j *journal) add(source, text string, fields ...zap.Field) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry{time.Since(j.began), source, text, fields})
}

// note adds to the short timeline.
func (j *journal) note(format string, args ...any) { j.add("", fmt.Sprintf(format, args...)) }

func (j *journal) report(kind history.Kind, format string, args ...any) {
	j.flag(history.Anomaly{Kind: kind, Detail: fmt.Sprintf(format, args...)})
}

// flag keeps the first few anomalies of a kind, since one cause tends to show many times.
func (j *journal) flag(anomaly history.Anomaly) {
	const maxPerKind = 3
	j.mu.Lock()
	defer j.mu.Unlock()
	seen := 0
	for _, earlier := range j.anomalies {
		if earlier.Kind == anomaly.Kind {
			seen++
		}
	}
	if seen < maxPerKind && !slices.Contains(j.anomalies, anomaly) {
		j.anomalies = append(j.anomalies, anomaly)
		j.entries = append(j.entries, entry{at: time.Since(j.began), text: "ANOMALY " + anomaly.String()})
	}
}

func formatEntries(entries []entry, keep func(entry) bool) string {
	var text strings.Builder
	for _, e := range entries {
		if !keep(e) {
			continue
		}
		fmt.Fprintf(&text, "%8.3f %-8s %s", e.at.Seconds(), e.source, e.text)
		values := zapcore.NewMapObjectEncoder()
		for _, field := range e.fields {
			field.AddTo(values)
			fmt.Fprintf(&text, " %s=%v", field.Key, values.Fields[field.Key])
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// logCore hands each line of a node's log, at every level, to a function.
type logCore struct {
	fields []zap.Field
	write  func(zapcore.Entry, []zap.Field)
}

func (logCore) Enabled(zapcore.Level) bool { return true }
func (logCore) Sync() error                { return nil }

func (c logCore) With(fields []zap.Field) zapcore.Core {
	return logCore{slices.Concat(c.fields, fields), c.write}
}

func (c logCore) Check(line zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(line, c)
}

func (c logCore) Write(line zapcore.Entry, fields []zap.Field) error {
	c.write(line, slices.Concat(c.fields, fields))
	return nil
}
