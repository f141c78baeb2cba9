package conformance

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
	"github.com/klamm-io/klamm/protocol"
)

// A change of any subscription lets every client ask and push again at once, so these cases run alone.
func init() {
	keys := []kmsg.Key{kmsg.GetTelemetrySubscriptions, kmsg.PushTelemetry}
	add("client telemetry",
		suite.Wire("subscriptions are kept", subscriptionsAreKept).Alone(),
		suite.Wire("bad subscriptions are refused", badSubscriptionsAreRefused),
		suite.Wire("a client gets what matches it", clientGetsWhatMatches, keys...).Alone(),
		suite.Wire("a client must keep to its interval", clientKeepsToItsInterval, keys...).Alone(),
		suite.Wire("takes every codec", takesMetricsInEveryCodec, keys...).Alone(),
		suite.Wire("bad pushes are refused", badPushesAreRefused, keys...).Alone(),
	)
}

const (
	subscriptionResource = kmsg.ConfigResourceTypeClientMetrics
	// oneGauge is OpenTelemetry's MetricsData with a gauge "a" of 7.
	oneGauge = "\x0a\x14\x12\x12\x12\x10\x0a\x01a\x2a\x0b\x0a\x09\x31\x07\x00\x00\x00\x00\x00\x00\x00"
)

func isSubscription(t *suite.T, name string) bool {
	listed := suite.SendAt(t, 0, kmsg.NewPtrListConfigResourcesRequest()).OK().ConfigResources
	return slices.ContainsFunc(listed, func(r kmsg.ListConfigResourcesResponseConfigResource) bool { return r.Name == name })
}

func subscribe(t *suite.T, configs ...string) (name string) {
	name = t.Name("s")
	suite.OK(t, suite.AlterConfigs(subscriptionResource, name, configs...))
	t.Cleanup(func() {
		suite.OK(t, suite.AlterConfigs(subscriptionResource, name))
		t.Await("the subscription is gone", func() bool { return !isSubscription(t, name) })
	})
	t.Await("the subscription shows", func() bool { return isSubscription(t, name) })
	return name
}

func subscriptionsAreKept(t *suite.T) {
	name := subscribe(t, "metrics=a.,b.", "match=client_id=nobody")
	suite.Fails(t, suite.IncrementalAlterConfigs(subscriptionResource, name, kmsg.IncrementalAlterConfigOpAppend, "metrics=c."), kerr.InvalidConfig)
	suite.OK(t, suite.IncrementalAlterConfigs(subscriptionResource, name, opSet, "metrics=a.,b.,c."))
	t.Await("the change shows", func() bool {
		return *suite.OK(t, suite.DescribeConfigs(subscriptionResource, name, "metrics")).Resources[0].Configs[0].Value == "a.,b.,c."
	})
	require.Len(t, suite.OK(t, suite.DescribeConfigs(subscriptionResource, name)).Resources[0].Configs, 3)
	require.Len(t, suite.OK(t, suite.DescribeConfigs(subscriptionResource, t.Name("s"))).Resources[0].Configs, 3)
}

func badSubscriptionsAreRefused(t *suite.T) {
	name := t.Name("s")
	for _, setting := range []string{"colour=red", "interval.ms=99", "interval.ms=3600001"} {
		suite.Fails(t, suite.AlterConfigs(subscriptionResource, name, setting), kerr.InvalidRequest)
	}
	for _, setting := range []string{
		"interval.ms=soon", "metrics=a,,b", "match=client_id", "match=client_id=", "match=planet=.*", "match=client_id=a=b",
		"match=client_id=(", "match=client_id=a)|(b",
	} {
		suite.Fails(t, suite.AlterConfigs(subscriptionResource, name, setting), kerr.InvalidConfig)
	}
	suite.Fails(t, suite.AlterConfigs(subscriptionResource, "", "metrics=*"), kerr.InvalidRequest)
	suite.Fails(t, suite.DescribeConfigs(subscriptionResource, ""), kerr.InvalidRequest)
}

func askForSubscription(id [16]byte) *kmsg.GetTelemetrySubscriptionsRequest {
	return &kmsg.GetTelemetrySubscriptionsRequest{ClientInstanceID: id}
}

// newInstance returns the first push of a new client.
func newInstance(t *suite.T) *kmsg.PushTelemetryRequest {
	told := suite.OK(t, askForSubscription([16]byte{}))
	require.NotZero(t, told.ClientInstanceID)
	return &kmsg.PushTelemetryRequest{
		ClientInstanceID: told.ClientInstanceID, SubscriptionID: told.SubscriptionID, Metrics: []byte(oneGauge),
	}
}

// awaitRequested asks as new clients, since Kafka lists a subscription a moment before it applies it.
func awaitRequested(t *suite.T, want ...string) (told *kmsg.GetTelemetrySubscriptionsResponse) {
	t.Await("the subscription applies", func() bool {
		told = suite.OK(t, askForSubscription([16]byte{}))
		return slices.Equal(slices.Sorted(slices.Values(told.RequestedMetrics)), want)
	})
	return told
}

const ofThisSuite = "match=client_id=" + suite.ClientID

func clientGetsWhatMatches(t *suite.T) {
	require.EqualValues(t, 300_000, awaitRequested(t).PushIntervalMillis)
	subscribe(t, "metrics=never", "interval.ms=100", "match=client_id="+suite.ClientID[:3])
	subscribe(t, "metrics=never", ofThisSuite+",client_source_port=0")
	subscribe(t, "metrics=a.,b.", "interval.ms=3600000", ofThisSuite+",client_software_name=.*")
	require.EqualValues(t, 300_000, awaitRequested(t, "a.", "b.").PushIntervalMillis)
	subscribe(t, "metrics=b.,c.", "interval.ms=60000", "match=client_id=compat-.*")
	require.EqualValues(t, 60_000, awaitRequested(t, "a.", "b.", "c.").PushIntervalMillis)

	id := protocol.NewUUID()
	subscribe(t, "metrics=*", "match=client_instance_id="+regexp.QuoteMeta(id.String()))
	t.Await("the subscription applies", func() bool {
		return slices.Equal(suite.Do(t, askForSubscription(id)).RequestedMetrics, []string{"*"})
	})
}

func clientKeepsToItsInterval(t *suite.T) {
	push := newInstance(t)
	suite.Fails(t, askForSubscription(push.ClientInstanceID), kerr.ThrottlingQuotaExceeded)
	suite.OK(t, push)
	suite.Fails(t, push, kerr.ThrottlingQuotaExceeded)

	subscribe(t, "metrics=*", ofThisSuite)
	awaitRequested(t, "*")
	suite.Fails(t, push, kerr.UnknownSubscriptionID)
	last := *push
	last.SubscriptionID, last.Terminating = suite.OK(t, askForSubscription(push.ClientInstanceID)).SubscriptionID, true
	suite.OK(t, &last)
	suite.Fails(t, &last, kerr.InvalidRequest)
}

func compressedPush(t *suite.T, codec kgo.CompressionCodec, metrics []byte) *kmsg.PushTelemetryRequest {
	compressor, err := kgo.DefaultCompressor(codec)
	require.NoError(t, err)
	push := newInstance(t)
	compressed, kind := compressor.Compress(new(bytes.Buffer), metrics)
	push.Metrics, push.CompressionType = compressed, int8(kind)
	return push
}

func takesMetricsInEveryCodec(t *suite.T) {
	subscribe(t, "metrics=*", ofThisSuite)
	awaitRequested(t, "*")
	for _, codec := range []kgo.CompressionCodec{
		kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		suite.OK(t, compressedPush(t, codec, bytes.Repeat([]byte(oneGauge), 100)))
	}
}

func badPushesAreRefused(t *suite.T) {
	subscribe(t, "metrics=*", ofThisSuite)
	tooLarge := bytes.Repeat([]byte(oneGauge), int(awaitRequested(t, "*").TelemetryMaxBytes)/len(oneGauge)+1)
	refuse := func(want *kerr.Error, spoil func(*kmsg.PushTelemetryRequest)) [16]byte {
		push := newInstance(t)
		spoil(push)
		suite.Fails(t, push, want)
		return push.ClientInstanceID
	}
	refuse(kerr.InvalidRequest, func(push *kmsg.PushTelemetryRequest) { push.ClientInstanceID = [16]byte{} })
	refuse(kerr.TelemetryTooLarge, func(push *kmsg.PushTelemetryRequest) { push.Metrics = tooLarge })
	refuse(kerr.InvalidRecord, func(push *kmsg.PushTelemetryRequest) { push.Metrics = push.Metrics[:9] })
	refuse(kerr.InvalidRecord, func(push *kmsg.PushTelemetryRequest) { push.CompressionType = int8(kgo.CodecGzip) })
	suite.Fails(t, compressedPush(t, kgo.GzipCompression(), tooLarge), kerr.InvalidRecord)

	id := refuse(kerr.UnsupportedCompressionType, func(push *kmsg.PushTelemetryRequest) { push.CompressionType = 9 })
	suite.OK(t, askForSubscription(id))
}
