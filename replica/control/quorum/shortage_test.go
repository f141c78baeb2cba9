package quorum

import (
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/storage/vfs"
)

func TestNoWriteFailsForWantOfADescriptor(t *testing.T) {
	writes := map[string]func(*store) error{
		"compact": func(s *store) error { return s.compact(2, testMembers, testSnapshotData(2)) },
		"install": func(s *store) error { return s.install(newSnapshot(5, 1, testMembers, testSnapshotData(5))) },
	}
	for name, write := range writes {
		for _, kind := range []vfs.OpKind{vfs.OpCreate, vfs.OpSyncDir, vfs.OpOpen} {
			synctest.Test(t, func(t *testing.T) {
				disk, refusals := vfs.NewMem(), 0
				s := foundedStore(t, vfs.WithFaults(disk, func(op vfs.Op) error {
					if op.Kind == kind && refusals > 0 {
						refusals--
						return syscall.EMFILE
					}
					return nil
				}))
				require.NoError(t, appendText(s, "before"))
				refusals = 2
				require.NoError(t, write(s), name)
				require.NoError(t, appendText(s, "after"), name)
				require.Less(t, refusals, 2)

				reopened, err := openTestStore(t.Context(), disk.PowerLoss(nil))
				require.NoError(t, err)
				require.Equal(t, promises(t, s, 3), promises(t, reopened, 3), "%s, %v", name, kind)
			})
		}
	}
}
