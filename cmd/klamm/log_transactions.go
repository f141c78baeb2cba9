package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
)

// outcomes decides the transactions whose markers a partition may have lost.
type outcomes struct {
	// committed are the values of --commit.
	committed []string
	// recorded holds the commits in the coordinators' logs here. It is nil until needed.
	recorded map[producerEpoch]bool
}

type producerEpoch struct {
	id    int64
	epoch int16
}

func undecidedName(report *storage.Report, u *storage.Undecided) string {
	return fmt.Sprintf("%v:%d", report.Partition, u.FirstOffset)
}

// check comes before any repair, since a mistyped --commit would abort the records for good.
func (o *outcomes) check(selection *logSelection, dirs []string) error {
	if len(o.committed) == 0 {
		return nil
	}
	known := map[string]bool{}
	err := selection.each(dirs, func(_ *storage.Offline, report *storage.Report) error {
		for _, u := range report.Undecided {
			known[undecidedName(report, u)] = true
		}
		return nil
	})
	for _, name := range o.committed {
		if err == nil && !known[name] {
			return fmt.Errorf("--commit %q names no undecided records; a repair without --yes lists them", name)
		}
	}
	return err
}

func (o *outcomes) decide(output io.Writer, offline *storage.Offline, report *storage.Report) error {
	if len(report.Undecided) > 0 && o.recorded == nil {
		if err := o.readCoordinators(offline); err != nil {
			return err
		}
	}
	for _, u := range report.Undecided {
		name := undecidedName(report, u)
		verdict := "repair aborts them, unless you add --commit " + name
		switch {
		case o.recorded[producerEpoch{u.ProducerID, u.ProducerEpoch}]:
			u.Commit, verdict = true, "repair commits them, as their coordinator did"
		case slices.Contains(o.committed, name):
			u.Commit, verdict = true, "repair commits them, as --commit asks"
		}
		fmt.Fprintf(output,
			"%v: the records of producer %d from offset %d to %d may have lost their transaction marker; %s\n",
			report.Partition, u.ProducerID, u.FirstOffset, u.LastOffset, verdict)
	}
	return nil
}

func (o *outcomes) readCoordinators(offline *storage.Offline) error {
	o.recorded = map[producerEpoch]bool{}
	for _, tp := range offline.Partitions() {
		if tp.Topic != protocol.TransactionStateTopic {
			continue
		}
		report, err := offline.Verify(tp)
		if err == nil {
			err = offline.EachBatch(report, func(b record.Batch) error { return b.Each(o.noteCommit) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteCommit takes only commits of protocol v2. There an epoch has one
// transaction, whose end raises it; before, nothing ties records to a decision.
func (o *outcomes) noteCommit(r *record.Record) error {
	state := kmsg.NewTxnMetadataValue()
	isCommit := state.ReadFrom(r.Value) == nil && state.State == kmsg.TransactionStateCompleteCommit
	if isCommit && state.ClientTransactionVersion >= 2 {
		o.recorded[producerEpoch{state.ProducerID, state.ProducerEpoch - 1}] = true
	}
	return nil
}
