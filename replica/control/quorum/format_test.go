package quorum

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Reader and writer share their list of fields, so no round trip would notice a change
// to it. Other releases would: these bytes may gain a field at the end, and nothing else.
func TestFormatsStayAsTheyAre(t *testing.T) {
	entries := []*raftpb.Entry{{Index: new(uint64(4)), Term: new(uint64(2)), Type: raftpb.EntryConfChange.Enum(), Data: []byte("e")}}
	c := cluster{id: "c", founding: protocol.UUID{1}}
	self := status{
		raftID: 7, incarnation: protocol.UUID{9}, isController: true, cluster: c, voters: voterSet{5, []uint64{7}},
		leadingTerm: 3, addresses: map[int32]string{2: "b", 1: "a"}, level: 2, isBroker: true,
		wantsVote: true, address: "h", directory: protocol.UUID{6},
		roster: Roster{8, true, map[int32]string{1: "a"}, map[int32]string{2: "b"}},
	}
	members := &raftpb.ConfState{Voters: []uint64{7}, Learners: []uint64{8}}
	log := logState{identity{7, c}, newSnapshot(3, 1, members, []byte("s")), hardState{2, 7, 4}, entries}

	disk := vfs.NewMem()
	file := witnessFile{dir: ".", incarnations: []protocol.UUID{{9}}, hasLog: true}
	require.NoError(t, file.write(disk, mark{1, 2, 3, 4}))
	witness, err := vfs.ReadFile(disk, file.path())
	require.NoError(t, err)

	encoded := map[string][]byte{
		"status":    self.encode(),
		"committed": committed{4, []byte("s"), entries}.encode(),
		"snapshot":  snapshotData{c, 5, []byte("m")}.encode(),
		"log":       log.encode(),
		"witness":   []byte(strings.TrimRight(string(witness), "\x00")),
	}
	datadriven.RunTest(t, "testdata/formats.txt", func(_ *testing.T, d *datadriven.TestData) string {
		return hex.Dump(encoded[d.Cmd])
	})
}
