package storage

import "slices"

// Records leave a file by sendfile, unseen, and some clients test no checksum. So
// a read first verifies the batches that it has chosen, and damage takes the
// replica offline in place of being served. A batch's checksum leaves out its
// offset and leader epoch: the index and the epoch history vouch for those.

// Verifying costs as much as sending, so bytes count as sound for a while after they
// were written or verified.
const (
	// briefValidityMs is for a follower, which would make a wrong offset or epoch permanent.
	// It spares those that keep up, and lets those that read together share one check.
	briefValidityMs = 1000
	// lastingValidityMs is for consumers. However many read a range, it is verified once in this time.
	lastingValidityMs = 10 * 60 * 1000
)

// verifiedRun is a run of a segment's bytes that was sound at sinceMs or later.
type verifiedRun struct{ from, to, sinceMs int64 }

func (t *verifiedRun) isYounger(ageMs, nowMs int64) bool {
	return t.sinceMs <= nowMs && nowMs < t.sinceMs+ageMs
}

func (t *verifiedRun) covers(read verifiedRun, ageMs int64) bool {
	return t.isYounger(ageMs, read.sinceMs) && t.from <= read.from && read.to <= t.to
}

// merge extends the run, if it touches the new one and is young enough. It keeps its own age.
func (t *verifiedRun) merge(run verifiedRun, ageMs int64) bool {
	if !t.isYounger(ageMs, run.sinceMs) || run.from > t.to || t.from > run.to {
		return false
	}
	t.from, t.to = min(t.from, run.from), max(t.to, run.to)
	return true
}

// verifiedBytes is the bytes of a segment that a read need not verify.
type verifiedBytes struct {
	written, checked verifiedRun
	// lasting has several runs, so that the writer and readers in other places keep theirs.
	lasting [4]verifiedRun
}

func (t *verifiedBytes) covers(read verifiedRun, isolation Isolation) bool {
	if t.written.covers(read, briefValidityMs) || t.checked.covers(read, briefValidityMs) {
		return true
	}
	isCovering := func(run verifiedRun) bool { return run.covers(read, lastingValidityMs) }
	return isolation != ToEnd && slices.ContainsFunc(t.lasting[:], isCovering)
}

// add records a run in brief, which is written or checked, and among the lasting ones.
func (t *verifiedBytes) add(brief *verifiedRun, run verifiedRun) {
	if !brief.merge(run, briefValidityMs) {
		*brief = run
	}
	oldest := &t.lasting[0]
	for i := range t.lasting {
		// New bytes would expire too soon in an old run.
		if t.lasting[i].merge(run, lastingValidityMs/2) {
			return
		}
		if t.lasting[i].sinceMs < oldest.sinceMs {
			oldest = &t.lasting[i]
		}
	}
	*oldest = run
}

// verify checks the batches that a plan has chosen.
func (r reader) verify(s *segment, plan *readPlan) error {
	from, to := plan.from, plan.to
	run := verifiedRun{from.start(), to.start(), nowMs()}
	if s.verified.covers(run, plan.options.Isolation) {
		return nil
	}
	view, history := *s, r.log.mu.epochs.Between(from.base, to.base)
	err := r.unlocked(func() error {
		scan := view.scan(from.start(), true)
		defer scan.close()
		scan.limit, scan.minOffset, scan.started, scan.epochs = to.start(), from.base, true, history
		return scan.skipToLimit()
	})
	if err == nil {
		s.verified.add(&s.verified.checked, run)
	}
	return err
}
