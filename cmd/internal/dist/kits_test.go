package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachEcosystemGetsAVersionThatItAccepts(t *testing.T) {
	for text, want := range map[string]kitVersion{
		"v1.2.3":       {"1.2.3", "1.2.3"},
		"1.2.3-rc.1":   {"1.2.3rc1", "1.2.3-rc.1"},
		"v1.2.3-beta2": {"1.2.3b2", "1.2.3-beta2"},
		"v1.2.3+dirty": {"1.2.3.dev0+dirty", "1.2.3-dirty"},
		"v0.0.0-20260102030405-0123456789ab+dirty": {
			"0.0.0.dev0+20260102030405.0123456789ab.dirty", "0.0.0-20260102030405-0123456789ab-dirty",
		},
	} {
		got, err := parseKitVersion(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err := parseKitVersion("nightly")
	require.ErrorContains(t, err, "such as v1.2.3")
}

func TestNoticesCoverWhatIsLinkedAndNothingElse(t *testing.T) {
	t.Chdir("../../..")
	notices, err := gatherNotices(platform{"linux", "amd64"})
	require.NoError(t, err)
	require.Contains(t, string(notices), "==== Go: LICENSE ====")
	require.Regexp(t, `==== go.etcd.io/raft/v3 v\S+: LICENSE ====\s+Apache License`, string(notices))
	require.Regexp(t, `==== github.com/klauspost/compress v\S+: zstd/internal/xxhash/LICENSE.txt`, string(notices))
	require.NotContains(t, string(notices), "==== go.uber.org/goleak")
}
