package node

import (
	"maps"
	"strconv"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/metadata"
)

// dynamicSettings lays an image's broker settings over those from the start. It
// remembers its last answer, since those settings rarely change.
type dynamicSettings struct {
	static *config.Values
	last   atomic.Pointer[layeredSettings]
}

type layeredSettings struct {
	clusterDefaults, thisBroker map[string]string
	values                      *config.Values
}

func (d *dynamicSettings) at(image *metadata.Image) *config.Values {
	clusterDefaults := image.Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeBroker})
	thisBroker := image.Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeBroker, Name: strconv.Itoa(int(d.static.NodeID()))})
	last := d.last.Load()
	if last == nil || !maps.Equal(last.clusterDefaults, clusterDefaults) || !maps.Equal(last.thisBroker, thisBroker) {
		last = &layeredSettings{clusterDefaults, thisBroker, d.static.WithDynamic(clusterDefaults, thisBroker)}
		d.last.Store(last)
	}
	return last.values
}

func (d *dynamicSettings) topic(image *metadata.Image, name string) *config.ResourceValues {
	return d.at(image).Topic(image.Configs(metadata.TopicResource(name)))
}

func (d *dynamicSettings) group(image *metadata.Image, id string) *config.ResourceValues {
	return d.at(image).Group(image.Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: id}))
}
