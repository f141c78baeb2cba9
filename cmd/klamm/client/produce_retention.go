package client

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// retentionGuard keeps restored records from being acknowledged and then dropped for their timestamps.
type retentionGuard struct {
	session *session
	topic   string
	// isOurs means that this command created the topic, and so may change its retention.
	isOurs      bool
	retentionMs int64
	// isUnknown means that the user may not read the topic's settings.
	isUnknown, sawOld, lifted bool
}

// kafkaRetention is the default, which stands in for a retention that is not known.
const kafkaRetention = 7 * 24 * time.Hour

func (g *retentionGuard) learn() (err error) {
	g.retentionMs, err = tools.RetentionMs(g.session.ctx, g.session.kafka, g.topic)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		g.retentionMs, g.isUnknown, err = kafkaRetention.Milliseconds(), true, nil
	}
	return err
}

// admit comes before each record is written.
func (g *retentionGuard) admit(record *kgo.Record, line int) error {
	switch ageMs := tools.AgeMs(record); {
	case g.retentionMs == tools.Forever || ageMs <= g.retentionMs/2:
	case g.isUnknown:
		g.sawOld = g.sawOld || ageMs > g.retentionMs
	case g.isOurs:
		if err := tools.KeepForever(g.session.ctx, g.session.kafka, g.topic); err != nil {
			return fmt.Errorf("line %d is so old that topic %q needs retention.ms=-1 to keep it: %w", line, g.topic, err)
		}
		g.retentionMs, g.lifted = tools.Forever, true
	case ageMs > g.retentionMs:
		return &tools.LineError{Line: line, Err: fmt.Errorf(
			"its timestamp, %s, is past the retention.ms=%d of topic %q, which would drop it at once; "+
				"write to a new topic or one with retention.ms=-1, or go on regardless with --allow-expired",
			record.Timestamp.UTC().Format(time.RFC3339), g.retentionMs, g.topic)}
	}
	return nil
}

// checkAhead reads a whole file first, so that a refusal leaves nothing half restored.
// A pipe cannot be read twice, and is judged line by line.
func (g *retentionGuard) checkAhead(input io.Reader) error {
	file, ok := input.(io.Seeker)
	if !ok || !isFile(input) || g.isOurs || g.retentionMs == tools.Forever {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	lines := tools.NewLineReader(input, tools.LineFormat{JSON: true})
	// A malformed line is reported when the writing reaches it.
	for record, err := lines.Next(); err == nil && g.session.ctx.Err() == nil; record, err = lines.Next() {
		if err := g.admit(record, lines.Line); err != nil {
			return fmt.Errorf("%w (nothing was written)", err)
		}
	}
	_, err = file.Seek(start, io.SeekStart)
	return err
}

func (g *retentionGuard) report() {
	if g.lifted {
		g.session.note("Set retention.ms=-1 on %s, so that it keeps records as old as these.", g.topic)
	}
	if g.sawOld {
		g.session.note("Warning: some records are over a week old, and you may not read the retention of %s; it may drop them at once.", g.topic)
	}
}
