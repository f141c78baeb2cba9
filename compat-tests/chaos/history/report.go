package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Kind is a class of anomaly.
type Kind string

// The anomalies.
const (
	LostWrite          Kind = "lost write"          // acknowledged and never read, although later offsets were
	UnseenWrite        Kind = "unseen write"        // acknowledged or read, and absent from the final read
	InconsistentOffset Kind = "inconsistent offset" // two values at one offset
	Duplicate          Kind = "duplicate"           // one send at two offsets
	Phantom            Kind = "phantom"             // a value or group offset that was never sent there
	AbortedRead        Kind = "aborted read"        // a failed write was read
	PrematureRead      Kind = "premature read"      // read before its commit was requested
	TornTransaction    Kind = "torn transaction"    // only some records or offsets took effect
	ReadCycle          Kind = "read cycle"          // transactions read each other's writes
	PollSkip           Kind = "poll skip"           // a consumer or group passed over a record
	PollRewind         Kind = "poll rewind"         // a consumer, or an exactly-once group, went back
	SendReordering     Kind = "send reordering"     // within one producer and partition
	Regression         Kind = "regression"          // a group offset or end offset went back
	ZombieSuccess      Kind = "zombie success"      // a fenced producer or member committed
	CompactionError    Kind = "compaction error"    // a key's latest value is missing, or a deleted key is back
	ReplicaDivergence  Kind = "replica divergence"  // replicas differ below the high watermark
	Redelivery         Kind = "redelivery"          // a share group took a finished record up again
	TwoOwners          Kind = "two owners"          // a task was active on two members of a streams group
	Stall              Kind = "stall"               // something stayed stuck after healing
)

// examplesPerKind bounds a report, since one bug can touch every record.
const examplesPerKind = 5

// Anomaly is one thing that a correct cluster cannot have done.
type Anomaly struct {
	Kind Kind
	// At is where to look in the timeline, or zero.
	At     Moment
	Detail string
}

func (a Anomaly) String() string {
	if a.At == 0 {
		return fmt.Sprintf("%s: %s", a.Kind, a.Detail)
	}
	return fmt.Sprintf("%s at %v: %s", a.Kind, a.At, a.Detail)
}

// Report is the verdict on a run.
type Report struct {
	// Anomalies holds the first few of each kind, and Found counts them all.
	Anomalies []Anomaly
	Found     map[Kind]int
	// Faults counts the faults that fired, by kind.
	Faults map[string]int

	Acknowledged, UnknownSends           int
	Committed, Aborted, UnknownTxns      int
	Polled, OffsetCommits, Acceptances   int
	OffsetReadings, Fenced, CopiesJudged int
}

// Err is nil if the run found nothing and counts: writes were acknowledged and faults fired.
func (r Report) Err() error {
	var problems []error
	for _, a := range r.Anomalies {
		problems = append(problems, errors.New(a.String()))
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Found)) {
		if more := r.Found[kind] - examplesPerKind; more > 0 {
			problems = append(problems, fmt.Errorf("%s: %d more", kind, more))
		}
	}
	if r.Acknowledged == 0 {
		problems = append(problems, errors.New("the run does not count: no write was acknowledged"))
	}
	if len(r.Faults) == 0 {
		problems = append(problems, errors.New("the run does not count: no fault fired"))
	}
	return errors.Join(problems...)
}

// String gives the totals.
func (r Report) String() string {
	var faults []string
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(r.Faults)) {
		faults = append(faults, fmt.Sprintf("%s %d", kind, r.Faults[kind]))
		total += r.Faults[kind]
	}
	return fmt.Sprintf("%d writes acknowledged, %d unknown; %d transactions committed, %d aborted, %d unknown; "+
		"%d records polled; %d offset commits; %d share acceptances; %d offset readings; %d clients fenced; %d replica reads; %d faults (%s)",
		r.Acknowledged, r.UnknownSends, r.Committed, r.Aborted, r.UnknownTxns,
		r.Polled, r.OffsetCommits, r.Acceptances, r.OffsetReadings, r.Fenced, r.CopiesJudged, total, strings.Join(faults, ", "))
}
