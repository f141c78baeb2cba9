package differential

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// kafkaAPIs is how many a broker of Kafka 4.4.0 serves, once it has an exporter for client telemetry.
const kafkaAPIs = 79

func testOffers(t *testing.T, p pair) {
	ask := func(cluster *suite.Cluster) *kmsg.ApiVersionsResponse {
		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...))
		require.NoError(t, err)
		defer client.Close()
		request := kmsg.NewPtrApiVersionsRequest()
		request.ClientSoftwareName, request.ClientSoftwareVersion = suite.ClientID, "1"
		response, err := request.RequestWith(t.Context(), client)
		require.NoError(t, err)
		return response
	}
	kafka := ask(p.kafka)
	if *kafkaAddr == "" {
		require.Len(t, kafka.ApiKeys, kafkaAPIs)
	}
	require.NotEmpty(t, kafka.FinalizedFeatures)
	require.Empty(t, notOffered(ask(p.klamm), kafka), "Kafka offers these, and Klamm does not")
}

func TestWhatIsNotOfferedIsNamed(t *testing.T) {
	reply := func(level, low, high int16) *kmsg.ApiVersionsResponse {
		return &kmsg.ApiVersionsResponse{
			ApiKeys:           []kmsg.ApiVersionsResponseApiKey{{ApiKey: 1, MinVersion: low, MaxVersion: high}},
			FinalizedFeatures: []kmsg.ApiVersionsResponseFinalizedFeature{{Name: "share.version", MaxVersionLevel: level}},
		}
	}
	kafka := reply(2, 4, 18)
	require.Empty(t, notOffered(reply(2, 0, 18), kafka))
	for _, klamm := range []*kmsg.ApiVersionsResponse{reply(1, 4, 17), reply(1, 5, 18), {}} {
		require.Equal(t, []string{"Fetch (1) v4-18", "share.version 2"}, notOffered(klamm, kafka))
	}
}
