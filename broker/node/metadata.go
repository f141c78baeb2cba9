package node

import (
	"maps"
	"strconv"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/metadata"
)

// metadataCache holds the view that handlers read, as Kafka's MetadataCache does, and lays
// an image's broker settings over those from the start. It takes no lock.
type metadataCache struct {
	static *config.Values
	view   atomic.Pointer[api.View]
	// last is settingsAt's last answer, since a broker's settings rarely change.
	last atomic.Pointer[layeredSettings]
}

type layeredSettings struct {
	clusterDefaults, thisBroker map[string]string
	values                      *config.Values
}

func (c *metadataCache) init(static *config.Values) {
	c.static = static
	c.view.Store(&api.View{Image: metadata.Empty(), Settings: static})
}

func (c *metadataCache) publish(change metadata.Change) {
	c.view.Store(&api.View{Image: change.New, Settings: c.settingsAt(change.New)})
}

// settingsAt, topicAt and groupAt serve those who work on an image that is not published yet.
func (c *metadataCache) settingsAt(image *metadata.Image) *config.Values {
	clusterDefaults := image.Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeBroker})
	name := strconv.Itoa(int(c.static.NodeID()))
	thisBroker := image.Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeBroker, Name: name})
	last := c.last.Load()
	if last == nil || !maps.Equal(last.clusterDefaults, clusterDefaults) || !maps.Equal(last.thisBroker, thisBroker) {
		last = &layeredSettings{clusterDefaults, thisBroker, c.static.WithDynamic(clusterDefaults, thisBroker)}
		c.last.Store(last)
	}
	return last.values
}

func (c *metadataCache) topicAt(image *metadata.Image, name string) *config.ResourceValues {
	return c.settingsAt(image).Topic(image.Configs(metadata.TopicResource(name)))
}

func (c *metadataCache) groupAt(image *metadata.Image, id string) *config.ResourceValues {
	group := metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: id}
	return c.settingsAt(image).Group(image.Configs(group))
}
