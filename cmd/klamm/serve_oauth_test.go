package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/launch"
)

func TestThePrintedOAuthSettingsLogIn(t *testing.T) {
	ready, _ := runServe(t, slices.Concat(anywhere, []string{"--oauth", "auto", "--user", "app:secret"})...)
	var printed bytes.Buffer
	printClientSettings(&printed, launch.ClientSecurity{Protocol: "SASL_PLAINTEXT"}, []auth.User{{Name: "app"}},
		"http://"+ready.HTTP+tokenPath)
	java, rdkafka, _ := strings.Cut(strings.ReplaceAll(printed.String(), "PASSWORD", "secret"), "# librdkafka")
	for _, settings := range []string{java, "#" + rdkafka} {
		require.Contains(t, settings, "sasl.mechanism=OAUTHBEARER")
		path := filepath.Join(t.TempDir(), "client.properties")
		require.NoError(t, os.WriteFile(path, []byte(settings), 0o600))
		command := newRootCommand()
		command.SetOut(&bytes.Buffer{})
		command.SetArgs([]string{"topic", "list", "-b", ready.Addresses[0], "--command-config", path})
		require.NoError(t, command.ExecuteContext(t.Context()))
	}
}

func TestOAuthAutoSaysWhatItNeeds(t *testing.T) {
	for want, flags := range map[string]string{
		"the only mode is auto": "--oauth on", "add --user": "--oauth auto", "needs the HTTP port": "--oauth auto --user a:b --http off",
		"two providers": "--oauth auto --user a:b --override sasl.oauthbearer.jwks.endpoint.url=file:keys.json",
	} {
		require.Contains(t, failureOf(t, slices.Concat(anywhere, strings.Fields(flags))...), want)
	}
}
