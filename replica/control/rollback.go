package control

import (
	"fmt"

	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

// A node that is only a broker keeps no log, but it does remember how far it has followed
// the controllers'. It gets only what the leader has applied, so no answer that it asks
// for afterwards can be from before that, unless the controllers' metadata has gone back.

func (p *Plane) isWitness() bool { return !p.options.IsController && p.options.Witness != nil }

func (p *Plane) noteFollowed(image *metadata.Image) {
	if p.isWitness() {
		p.options.Witness.NoteFollowed(image.Index())
	}
}

func (p *Plane) followed() uint64 {
	if p.isWitness() {
		return p.options.Witness.Followed()
	}
	return 0
}

func controllersWentBack(index, followed uint64) error {
	return fmt.Errorf("%w: the controllers' ends at entry %d, and this node has followed it to entry %d; "+
		"nothing has been deleted: give the controllers their right data, "+
		"or see what `%s` can save on one of them",
		quorum.ErrWentBack, index, followed, quorum.RebuildCommand)
}
