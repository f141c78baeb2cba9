package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARollRewritesNoManifestThatIsLargerThanWhatWasAppended(t *testing.T) {
	f := newFixture(t, smallSegments)
	f.putMany(2000)
	f.store.dirs[0].syncRequested()
	assert.EqualValues(t, 2000, f.checkpointer.manifestEnd)

	f.putMany(10)
	f.store.dirs[0].syncRequested()
	assert.EqualValues(t, 2010, f.syncer.recoveryPoint.Load())
	assert.EqualValues(t, 2000, f.checkpointer.manifestEnd)

	f.store.dirs[0].checkpointAll()
	assert.EqualValues(t, 2010, f.checkpointer.manifestEnd)
}
