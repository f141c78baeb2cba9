package metadata

import (
	"fmt"

	"github.com/klamm-io/klamm/protocol/codec"
)

// Level says which records a cluster may store, as metadata.version does in Kafka.
// It lets nodes of two releases share one log: a release that adds a kind or a version
// of a record adds a level too, and uses the addition only once the image has reached it.
//
// No operator has to raise it. Each process says in its greeting which level it supports,
// and the active controller raises the level once every voter and registered broker is
// connected and supports the next. From then on it refuses older releases, since the
// level never falls.
//
// Apply refuses a record that the image's level does not allow,
// and the controller applies each entry before it proposes it. So no entry, and
// no snapshot, holds anything that a node of the cluster cannot read.
type Level int16

// The levels. A released one never changes.
const (
	Level1 Level = 1 // the first release, which knows nothing of levels
	// Level2 has lost copies, removals in snapshots, the seed's record, DefaultMinISR, ReplicaFit, imports and the Roster.
	Level2 Level = 2

	// TopLevel is the highest that this release supports.
	TopLevel = Level2
)

// Level returns the cluster's level.
func (m *Image) Level() Level { return m.level }

// LevelRecord raises the cluster's level. An image without one is at Level1.
type LevelRecord struct{ Level Level }

func (*LevelRecord) kind() kind { return kindLevel }

func (r *LevelRecord) fields(c *codec.Codec, _ int16) {
	if codec.Int16(c, &r.Level); c.IsReading() && r.Level > TopLevel {
		c.Fail(fmt.Errorf("the cluster is at metadata level %d, and this release supports up to %d: %w",
			r.Level, TopLevel, ErrNewerFormat))
	}
}

func (r *LevelRecord) apply(d *draft) error {
	if r.Level <= d.level || r.Level > TopLevel {
		return fmt.Errorf("the metadata level cannot go from %d to %d", d.level, r.Level)
	}
	d.level = r.Level
	return nil
}

// checkLevel refuses a record that some node at the image's level cannot read.
func (m *Image) checkLevel(record Record) error {
	needed := kinds[record.kind()].levels[versionOf(record)]
	if raise, ok := record.(*LevelRecord); ok && raise.Level >= needed {
		return nil
	}
	if needed > m.level {
		return fmt.Errorf("it needs metadata level %d, and the cluster is at %d", needed, m.level)
	}
	return nil
}
