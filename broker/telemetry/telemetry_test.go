package telemetry

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func nest(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func pairs(field protowire.Number, texts ...string) (encoded []byte) {
	for pair := range slices.Chunk(texts, 2) {
		encoded = append(encoded, nest(field, nest(1, []byte(pair[0])), nest(2, nest(1, []byte(pair[1]))))...)
	}
	return encoded
}

func dataPoint(value float64, attributes ...string) []byte {
	number := protowire.AppendFixed64(protowire.AppendTag(nil, 4, protowire.Fixed64Type), math.Float64bits(value))
	return nest(1, number, pairs(7, attributes...))
}

func gauge(name string, points ...[]byte) []byte {
	return nest(2, nest(5, points...), nest(1, []byte(name)))
}

func delta(name string, points ...[]byte) []byte {
	return nest(2, nest(1, []byte(name)), nest(7, slices.Concat(points...), []byte{2 << 3, 1, 3 << 3, 1}))
}

func payload(metrics ...[]byte) []byte {
	return nest(1, nest(2, metrics...), nest(1, pairs(1, "group_id", "g")))
}

type fixture struct {
	Service
	t        *testing.T
	image    *metadata.Image
	settings *config.Values
}

func run(t *testing.T, test func(*testing.T, *fixture)) {
	settings, _, err := config.Load(nil)
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) { test(t, &fixture{t: t, image: metadata.Empty(), settings: settings}) })
}

// subscribe changes the subscription "s".
func (f *fixture) subscribe(configs ...string) {
	for _, pair := range configs {
		key, value, _ := strings.Cut(pair, "=")
		var err error
		f.image, err = f.image.Apply(f.image.Index()+1, []metadata.Record{&metadata.ConfigRecord{
			Resource: metadata.Resource{Type: kmsg.ConfigResourceTypeClientMetrics, Name: "s"}, Name: key, Value: &value,
		}})
		require.NoError(f.t, err)
	}
}

func (f *fixture) ask(client Client) *kmsg.GetTelemetrySubscriptionsResponse {
	return f.Subscribe(f.image, f.settings, client, &kmsg.GetTelemetrySubscriptionsRequest{})
}

// pusher pushes a second after it is called.
func (f *fixture) pusher(client Client) func(metrics ...[]byte) error {
	told := f.ask(client)
	return func(metrics ...[]byte) error {
		time.Sleep(time.Second)
		return f.Push(f.image, f.settings, client, &kmsg.PushTelemetryRequest{
			ClientInstanceID: told.ClientInstanceID, SubscriptionID: told.SubscriptionID, Metrics: payload(metrics...),
		})
	}
}

func (f *fixture) shown() (lines []string) {
	reports, _ := f.Reports()
	for _, report := range reports {
		for _, series := range report.Series {
			name, _, names, values := series.Describe()
			lines = append(lines, fmt.Sprint(name, " ", names, values, " ", series.Value))
		}
	}
	return lines
}

func TestNothingIsKeptWithoutASubscription(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		require.Empty(t, f.ask(Client{}).RequestedMetrics)
		require.NoError(t, f.pusher(Client{})(gauge("a", dataPoint(1))))
		require.Empty(t, f.shown())

		f.subscribe("metrics=a.", "match=client_id=mine")
		require.NoError(t, f.pusher(Client{ID: "not-mine"})(gauge("a.b", dataPoint(1))))
		require.NoError(t, f.pusher(Client{ID: "mine"})(gauge("a.b", dataPoint(2)), gauge("b", dataPoint(3))))
		require.Equal(t, []string{"a_b [group_id] [g] 2"}, f.shown())
	})
}

func TestDeltasAddUpAndAllExpires(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.subscribe("metrics=*", "interval.ms=1000")
		push := f.pusher(Client{})
		require.NoError(t, push(delta("org.apache.kafka.sent.total", dataPoint(2)), gauge("lag", dataPoint(9, "topic", "t"))))
		require.NoError(t, push(delta("org.apache.kafka.sent.total", dataPoint(3)), gauge("lag", dataPoint(7, "topic", "u"))))
		require.Equal(t, []string{"sent_total [group_id] [g] 5", "lag [group_id topic] [g u] 7"}, f.shown())
		require.NoError(t, push(delta("org.apache.kafka.sent.total", dataPoint(math.NaN()))))
		require.Equal(t, []string{"sent_total [group_id] [g] 5"}, f.shown())

		time.Sleep(minLifetime + sweepInterval)
		require.Empty(t, f.shown())
		require.Empty(t, f.instances)
		require.Zero(t, f.heldBytes)
	})
}

func TestAnyTextMakesValidSeries(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.subscribe("metrics=*", "interval.ms=1000")
		require.NoError(t, f.pusher(Client{})(
			gauge("a.b", dataPoint(1, "node", "n", "__name__", "\xff\n", "empty", "")),
			gauge("a b", dataPoint(2, "__name__", "\xfe\n", "node", "n")),
			gauge("a.total", dataPoint(3)), delta("a", dataPoint(4)), gauge("total", dataPoint(5)),
		))
		require.Equal(t, []string{
			"a_b [exported_node group_id x__name__] [n g \uFFFD\n] 1", "a_total_value [group_id] [g] 3",
			"a_total [group_id] [g] 4", "total_value [group_id] [g] 5",
		}, f.shown())
		require.EqualValues(t, 1, f.dropped)
	})
}

func TestWhatIsHeldIsBounded(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.subscribe("metrics=*", "interval.ms=60000")
		var points [][]byte
		for i := range maxClientSeries + 5 {
			points = append(points, dataPoint(1, "n", strconv.Itoa(i), "text", strings.Repeat("x", 300)))
		}
		require.NoError(t, f.pusher(Client{})(gauge("a", points...)))
		require.Len(t, f.shown(), maxClientSeries)
		require.EqualValues(t, 5, f.dropped)
		for range 11 {
			require.NoError(t, f.pusher(Client{})(gauge("a", points...)))
		}
		require.InDelta(t, maxHeldBytes-500, f.heldBytes, 500)
		require.EqualValues(t, 12*len(points), len(f.shown())+int(f.dropped))

		for range maxInstances {
			f.ask(Client{})
		}
		require.Len(t, f.instances, maxInstances)
	})
}

func TestPacingStartsAnewWithAConnectionOrASubscription(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		disconnected := make(chan struct{})
		id := f.ask(Client{Disconnected: disconnected}).ClientInstanceID
		askAgain := func(client Client) error {
			request := &kmsg.GetTelemetrySubscriptionsRequest{ClientInstanceID: id}
			return protocol.ErrorOf(f.Subscribe(f.image, f.settings, client, request).ErrorCode, nil)
		}
		require.ErrorIs(t, askAgain(Client{}), kerr.ThrottlingQuotaExceeded)
		require.NoError(t, askAgain(Client{User: "another"}))
		close(disconnected)
		require.NoError(t, askAgain(Client{}))
		require.ErrorIs(t, askAgain(Client{}), kerr.ThrottlingQuotaExceeded)
		f.subscribe("metrics=*")
		require.NoError(t, askAgain(Client{}))
	})
}

func FuzzReadOTLP(f *testing.F) {
	f.Add(payload(gauge("a.b", dataPoint(1, "topic", "t"), dataPoint(2)), delta("c.total", dataPoint(2, "node", "\xff"))))
	f.Add([]byte("\x0a\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		pushed := pushedSeries{prefixes: []string{allMetrics}}
		_ = readOTLP(data, &pushed) // whatever was read before an error must be sound too
		require.Len(t, pushed.byKey, len(pushed.series))
		for _, series := range pushed.series {
			name, _, names, values := series.Describe()
			all := slices.Concat(names, ClientLabels, []string{"node"})
			require.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), len(all))
			for _, word := range append(names, name) {
				require.Regexp(t, `^[a-zA-Z]\w*$`, word)
			}
			for _, value := range values {
				require.True(t, value != "" && utf8.ValidString(value))
			}
		}
	})
}
