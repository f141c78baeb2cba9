package client

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/tools"
)

func testOldRecords(s shell) {
	fresh := fmt.Sprintf(`{"value": "fresh", "timestamp": %d}`+"\n", time.Now().Add(-time.Hour).UnixMilli())
	both := fresh + `{"value": "old", "timestamp": "2020-01-01T00:00:00Z"}` + "\n"
	retention := func(topic string) string { return tools.SettingValue(s.describe(topic).Settings, "retention.ms") }

	forOld, forFresh := uniqueName(), uniqueName()
	require.Contains(s, s.pipe(both).run("produce", forOld, "--json").err, "Set retention.ms=-1")
	require.Equal(s, "-1", retention(forOld))
	require.Equal(s, "fresh\nold\n", s.ok("consume", forOld))
	s.pipe(fresh).ok("produce", forFresh, "--json")
	require.Equal(s, "604800000", retention(forFresh))

	existing, file := s.topic(1), filepath.Join(s.TempDir(), "backup.jsonl")
	require.NoError(s, os.WriteFile(file, []byte(both), 0o600))
	s.fails(1, "line 2: its timestamp, 2020-01-01T00:00:00Z, is past the retention.ms=604800000", "produce", existing, "--json", file)
	require.Empty(s, s.ok("consume", existing))
	s.pipe(both).fails(1, "--allow-expired (1 record written)", "produce", existing, "--json")
	s.ok("produce", existing, "--json", "--allow-expired", file)
	require.Equal(s, "fresh\nfresh\nold\n", s.ok("consume", existing))
	require.Equal(s, "604800000", retention(existing))

	for _, setting := range []string{"retention.ms=-1", "message.timestamp.type=LogAppendTime", "cleanup.policy=compact"} {
		s.pipe(`{"key": "k", "value": "v", "timestamp": 1577836800000}`).ok("produce", s.topic(1, setting), "--json")
	}
	require.NoError(s, os.WriteFile(file, []byte(fresh+fresh), 0o600))
	require.Contains(s, s.run("produce", existing, "--json", file).err, "Wrote 2 records")
}
