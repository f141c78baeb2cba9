package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestServeStartsFromABackup(t *testing.T) {
	const backup = "../../broker/tools/transfer/testdata/version1.klamm"
	require.Contains(t, failureOf(t, "--restore", backup), "--restore needs --ephemeral")
	require.Contains(t, failureOf(t, "--ephemeral", "--listen", "127.0.0.1:0", "--restore", "serve.go"),
		"not written by klamm backup")
	ready, stop := runServe(t, "--ephemeral", "--listen", "127.0.0.1:0", "--restore", backup)
	defer stop()
	require.Equal(t, 1, partitionCounts(t, ready.Addresses)["orders"])
}
