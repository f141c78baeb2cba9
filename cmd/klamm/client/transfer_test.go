package client

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools/transfer"
)

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	source := shell{T: t, address: brokertest.Start(t, brokertest.Topic("orders", 1)).Addrs()[0]}
	target := shell{T: t, address: brokertest.Start(t).Addrs()[0]}
	source.fill("orders", 0, 3, 3)
	source.ok("topic", "trim", "orders", "--until", "1")
	dir := t.TempDir()
	path := filepath.Join(dir, "all.klamm")
	require.Contains(t, source.ok("backup", path, "--since", "1h"), "Saved 1 topic (1 partition")

	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	source.fails(exitNotFound, `matches "typo"`, "backup", path, "--topic", "typo")
	source.fails(exitUsage, "give an age", "backup", path, "--since", "17")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, left, 1, "a failed backup leaves the last one, and nothing else")
	require.Contains(t, shell{T: t, address: "nowhere.invalid:1"}.ok("restore", path, "--check"), "The backup is whole")

	require.NoError(t, os.WriteFile(path+".cut", whole[:len(whole)-1], 0o600))
	target.fails(exitFailure, "cut short or damaged", "restore", path+".cut")
	target.fails(exitNotFound, "there is no topic", "topic", "describe", "orders")
	require.Equal(t, 1, decode[transfer.Report](target, "restore", path, "--topic", "orders").Topics)
	require.EqualValues(t, 1, target.stored("orders", 2)[0].Offset)
}

// cancelling ends a command at its first output.
type cancelling struct {
	cancel func()
	text   string
}

func (c *cancelling) Write(data []byte) (int, error) {
	c.text += string(data)
	c.cancel()
	return len(data), nil
}

func TestImport(t *testing.T) {
	from := brokertest.Start(t, brokertest.Topic("orders", 1), brokertest.User("reader", "secret")).Addrs()[0]
	shell{T: t, address: from}.fill("orders", 0, 3, 3, "--user", "reader:secret")
	target := shell{T: t, address: brokertest.Start(t).Addrs()[0]}
	target.fails(exitUsage, "give --from", "import")
	t.Setenv(passwordVariable, "secret")
	target.fails(exitUsage, sourcePasswordVariable, "import", "--from", from, "--from-user", "reader")
	t.Setenv(sourcePasswordVariable, "secret")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out := &cancelling{cancel: cancel}
	followed := target.stream(ctx, out, "import", "--from", from, "--from-user", "reader", "--follow")
	require.Zero(t, followed.status, followed.err)
	require.Contains(t, out.text, "lag: 3 offsets")
	require.Contains(t, target.ok("import", "--from", from, "--from-user", "reader", "--live"), "Imported 1 topic")
	target.stored("orders", 3)
}

func TestImportFromAProfile(t *testing.T) {
	t.Setenv(profileFileVariable, filepath.Join(t.TempDir(), "profiles.json"))
	t.Setenv(sourcePasswordVariable, "secret")
	from := brokertest.Start(t, brokertest.Topic("a", 1), brokertest.Topic("b", 1), brokertest.User("reader", "secret"))
	target := shell{T: t, address: brokertest.Start(t).Addrs()[0]}
	require.NoError(t, profiles{Version: profilesVersion, Flags: map[string]map[string]string{
		"old":      {"bootstrap": from.Addrs()[0], "user": "reader", "timeout": "1m"},
		"stranger": {"bootstrap": from.Addrs()[0], "user": "stranger"},
		"homeless": {"user": "reader"},
	}}.save())
	target.ok("import", "--live", "--topic", "a", "--from-profile", "old")
	target.ok("import", "--live", "--topic", "b", "--from-user", "reader", "--from-profile", "stranger")
	target.fails(exitUsage, "names the brokers", "import", "--from-profile", "homeless")
}
