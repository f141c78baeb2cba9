package metadata

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// Roster is the cluster's controllers, and which of them should vote. It stands for both
// Kafka's VotersRecord and its registrations of controllers. quorum/roster.go says how Raft
// follows it. A cluster that has only ever had one controller stores none.
type Roster struct {
	// Epoch is above the index of every image before this roster, or zero if there is none.
	Epoch uint64
	// IsManaged says that a request has changed the voters, so no settings do any more.
	IsManaged   bool
	Controllers []Controller // ordered by id
}

// Standing is a controller's part in the quorum.
type Standing int8

// An Observer keeps the log without a vote. So does one that is Removed, and that does not join by itself.
const (
	Observer Standing = iota
	Voter
	Removed
)

// Controller is one registration.
type Controller struct {
	ID       int32
	Standing Standing
	Address  string // HOST:PORT of its controller listener
	// Directory is the id by which Kafka's tools name its storage, and RaftID the one by
	// which Raft does. Both are zero until it has been seen.
	Directory protocol.UUID
	RaftID    uint64
}

// Roster returns the zero value if none is stored.
func (m *Image) Roster() Roster { return m.roster }

// Find returns a controller's registration.
func (r Roster) Find(id int32) (c Controller, isRegistered bool) {
	if at := slices.IndexFunc(r.Controllers, func(c Controller) bool { return c.ID == id }); at >= 0 {
		return r.Controllers[at], true
	}
	return Controller{ID: id}, false
}

// Voters returns the controllers that should vote.
func (r Roster) Voters() []Controller {
	return slices.DeleteFunc(slices.Clone(r.Controllers), func(c Controller) bool { return c.Standing != Voter })
}

// With returns a roster that has c in place of any registration with its id.
func (r Roster) With(c Controller) Roster {
	r.Controllers = append(r.Without(c.ID).Controllers, c)
	slices.SortFunc(r.Controllers, func(a, b Controller) int { return cmp.Compare(a.ID, b.ID) })
	return r
}

// Without returns a roster that lacks a registration.
func (r Roster) Without(id int32) Roster {
	r.Controllers = slices.DeleteFunc(slices.Clone(r.Controllers), func(c Controller) bool { return c.ID == id })
	return r
}

// RosterRecord replaces the roster. It needs Level2.
type RosterRecord struct{ Roster }

func (*RosterRecord) kind() kind { return kindRoster }

func (r *RosterRecord) fields(c *codec.Codec, _ int16) {
	codec.Int64(c, &r.Epoch)
	codec.Bool(c, &r.IsManaged)
	codec.List(c, &r.Controllers, func(c *codec.Codec, controller *Controller) {
		codec.Int32(c, &controller.ID)
		codec.Int8(c, &controller.Standing)
		codec.String(c, &controller.Address)
		codec.UUID(c, &controller.Directory)
		codec.Int64(c, &controller.RaftID)
	})
}

func (r *RosterRecord) apply(d *draft) error {
	d.roster = r.Roster
	return nil
}

func (m *Image) appendRosterRecord(records []Record) []Record {
	if m.roster.Epoch == 0 {
		return records
	}
	return append(records, &RosterRecord{m.roster})
}
