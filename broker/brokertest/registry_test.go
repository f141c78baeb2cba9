package brokertest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/brokertest"
)

func TestTheRegistryHasAnAddress(t *testing.T) {
	register := func(t *testing.T, c *brokertest.Cluster) {
		client := http.Client{Transport: &http.Transport{DialContext: c.Dial, DisableKeepAlives: true}}
		reply, err := client.Post(c.RegistryURL(t)+"/subjects/a/versions", "application/json",
			strings.NewReader(`{"schema":"\"int\""}`))
		require.NoError(t, err)
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body)
		require.Contains(t, string(text), `"id":1`)
	}
	register(t, brokertest.Start(t))
	synctest.Test(t, func(t *testing.T) { register(t, brokertest.Start(t, brokertest.InMemory())) })
}
