package api

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/replica/metadata"
)

// A spec's hooks assert the type of their request, which the compiler cannot check.
func TestHooksTakeTheRequestOfTheirAPI(t *testing.T) {
	for key, route := range routes {
		c := &call{route: route, request: kmsg.RequestForKey(key), view: &View{Image: metadata.Empty()}}
		assert.NotPanics(t, func() {
			conn := &connection{call: *c}
			conn.AnswersAtLength()
			conn.WaitsInRun()
			if route.dropRepeats != nil {
				route.dropRepeats(c.request)
			}
		}, kmsg.NameForKey(key))
	}
}

func TestOnlyTheHandshakeComesBeforeALogin(t *testing.T) {
	roles := map[kmsg.Key]auth.Role{}
	for key, route := range routes {
		if route.login != auth.AfterLogin {
			roles[kmsg.Key(key)] = route.login
		}
	}
	assert.Equal(t, map[kmsg.Key]auth.Role{
		kmsg.ApiVersions:      auth.BeforeLogin,
		kmsg.SASLHandshake:    auth.StartsLogin,
		kmsg.SASLAuthenticate: auth.ContinuesLogin,
	}, roles)
}

func TestEachAPIHasAFileThatExplainsItsVersions(t *testing.T) {
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		files[strings.ReplaceAll(entry.Name(), "_", "")] = entry.Name()
	}
	for _, served := range Served() {
		name := served.Name
		if kafkaName := routes[served.Key].faults.KafkaName; kafkaName != "" {
			name = string(kafkaName)
		}
		source, err := os.ReadFile(files[strings.ToLower(name)+".go"])
		require.NoError(t, err, "no file is named for %s", name)
		for version := max(served.MinVersion, 1); version <= served.MaxVersion; version++ {
			note := regexp.MustCompile(`(?m)^//\tv` + strconv.Itoa(int(version)) + ` `)
			assert.True(t, note.Match(source), "the file of %s does not say what v%d changed", name, version)
		}
	}
}
