package client

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/brokertest"
)

func TestProfiles(t *testing.T) {
	file := filepath.Join(t.TempDir(), "new", "profiles.json")
	t.Setenv(profileFileVariable, file)
	t.Setenv(profileVariable, "")
	t.Setenv(bootstrapVariable, "")
	open := brokertest.Start(t, brokertest.Topic("public", 1)).Addrs()[0]
	secured := brokertest.Start(t, brokertest.Topic("private", 1), brokertest.User("alice", "secret")).Addrs()[0]
	klamm := func(args ...string) error {
		root := newRoot()
		root.SetArgs(args)
		root.SetOut(io.Discard)
		return root.Execute()
	}
	require.ErrorContains(t, klamm("profile", "set", "secured", "-b", secured, "--user", "alice:secret"), "holds no password")
	require.NoError(t, klamm("profile", "set", "secured", "-b", secured, "--user", "alice"))
	require.NoError(t, klamm("profile", "set", "open", "-b", open))
	require.NoError(t, klamm("profile", "set", "files", "-b", open, "--tls-ca", "ca.pem"))
	stored, err := loadProfiles()
	require.NoError(t, err)
	require.True(t, filepath.IsAbs(stored.Flags["files"]["tls-ca"]))

	t.Setenv(passwordVariable, "secret")
	require.NoError(t, klamm("topic", "describe", "private", "--profile", "secured"))
	require.NoError(t, klamm("topic", "describe", "private", "--user", "alice", "-b", secured, "--profile", "open"), "flags win")
	require.NoError(t, klamm("profile", "use", "secured"))
	require.NoError(t, klamm("topic", "describe", "private"))
	require.NoError(t, klamm("topic", "describe", "public", "-b", open), "no login goes to another cluster")
	t.Setenv(profileVariable, "open")
	require.NoError(t, klamm("topic", "describe", "public"))

	require.NoError(t, klamm("profile", "delete", "open"))
	require.Equal(t, exitNotFound, ExitStatus(klamm("topic", "list")))
	require.NoError(t, os.WriteFile(file, []byte(`{"version": 2}`), 0o600))
	require.ErrorContains(t, klamm("profile", "list"), "reads only version 1")
}
