package suite

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstServedProduce is above the advertised minimum of 0, which exists only to humour old librdkafka.
const firstServedProduce = 3

// Range is an inclusive range of API versions.
type Range struct{ Min, Max int16 }

// Has reports whether version is in the range.
func (r Range) Has(version int16) bool { return r.Min <= version && version <= r.Max }

// Broker is one node of a cluster.
type Broker struct {
	ID   int32
	Addr string
}

// Cluster is what the suite learned about the cluster under test.
type Cluster struct {
	// Klamm makes it a failure, not a skip, when an API or feature flag is missing.
	Klamm bool
	// Brokers is ordered by id.
	Brokers    []Broker
	Advertised map[kmsg.Key]Range

	levels   map[string]int16
	settings map[string]string
	saslAddr string // of a secured cluster
}

// Connect asks a cluster what it serves.
func Connect(ctx context.Context, addrs []string) (*Cluster, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addrs...))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	c := &Cluster{Advertised: map[kmsg.Key]Range{}, levels: map[string]int16{}, settings: map[string]string{}}
	if err := c.learnVersions(ctx, client); err != nil {
		return nil, fmt.Errorf("asking %v for its API versions: %w", addrs, err)
	}
	if err := c.learnBrokers(ctx, client); err != nil {
		return nil, fmt.Errorf("asking %v for its brokers: %w", addrs, err)
	}
	c.learnSettings(ctx, client)
	return c, nil
}

func (c *Cluster) learnVersions(ctx context.Context, client *kgo.Client) error {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = ClientID, "1"
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, api := range resp.ApiKeys {
		c.Advertised[kmsg.Key(api.ApiKey)] = Range{api.MinVersion, api.MaxVersion}
	}
	for _, feature := range resp.FinalizedFeatures {
		c.levels[feature.Name] = feature.MaxVersionLevel
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (c *Cluster) learnBrokers(ctx context.Context, client *kgo.Client) error {
	metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
	if err != nil {
		return err
	}
	for _, b := range metadata.Brokers {
		c.Brokers = append(c.Brokers, Broker{b.NodeID, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))})
	}
	if len(c.Brokers) == 0 {
		return kerr.BrokerNotAvailable
	}
	slices.SortFunc(c.Brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return nil
}

// learnSettings ignores errors: the cases that rely on a setting are then skipped.
func (c *Cluster) learnSettings(ctx context.Context, client *kgo.Client) {
	resources, _ := kadm.NewClient(client).DescribeBrokerConfigs(ctx, c.Brokers[0].ID)
	for _, resource := range resources {
		for _, config := range resource.Configs {
			c.settings[config.Key] = config.MaybeValue()
		}
	}
}

// Addrs returns the brokers' addresses.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

// Served returns the versions of an API that the cluster answers and kmsg can speak.
func (c *Cluster) Served(key kmsg.Key) (Range, bool) {
	r, ok := c.Advertised[key]
	req := key.Request()
	if !ok || req == nil {
		return Range{}, false
	}
	r.Max = min(r.Max, req.MaxVersion())
	if key == kmsg.Produce {
		r.Min = max(r.Min, firstServedProduce)
	}
	return r, r.Min <= r.Max
}

// Serves reports whether the cluster serves every version in versions.
func (c *Cluster) Serves(versions map[kmsg.Key]int16) bool {
	for key, version := range versions {
		if served, ok := c.Served(key); !ok || !served.Has(version) {
			return false
		}
	}
	return true
}

// CapAt lowers the newest versions to those of another cluster, so that a case sends both the same requests.
func (c *Cluster) CapAt(other *Cluster) {
	for key, r := range c.Advertised {
		if theirs, ok := other.Advertised[key]; ok {
			c.Advertised[key] = Range{r.Min, min(r.Max, theirs.Max)}
		}
	}
}
