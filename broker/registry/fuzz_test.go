package registry

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/launch"
)

// FuzzRequests allows any refusal but one that blames the registry.
func FuzzRequests(f *testing.F) {
	for _, name := range []string{"contexts", "deletes", "metadata", "modes"} {
		transcript, err := os.ReadFile("testdata/transcripts/" + name)
		require.NoError(f, err)
		f.Add(quoteSchemas(string(transcript)))
	}
	cluster := startCluster(f, launch.Options{})
	f.Fuzz(func(t *testing.T, calls string) {
		require.NoError(t, cluster.Nodes()[0].Admin().DeleteTopics(t.Context(), topic))
		c := newClient(t, cluster)
		for line := range strings.Lines(calls) {
			parts := append(strings.SplitN(strings.TrimSpace(line), " ", 3), "", "")
			_, err := url.ParseRequestURI(parts[1])
			if err != nil || !strings.HasPrefix(parts[1], "/") || !strings.Contains(" GET PUT POST DELETE ", " "+parts[0]+" ") {
				continue
			}
			status, reply := c.do(parts[0]+" "+parts[1], parts[2])
			require.Less(t, status, http.StatusInternalServerError, "%s: %s", line, reply)
		}
		const all = "GET /schemas?deleted=true"
		require.Equal(t, c.ok(all, ""), newClient(t, cluster).ok(all, ""), "another node must read the same")
	})
}
