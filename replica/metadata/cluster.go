package metadata

import (
	"fmt"

	"github.com/klamm-io/klamm/protocol/codec"
)

// ClusterRecord gives the cluster its id, which never changes afterwards.
type ClusterRecord struct{ ID string }

func (*ClusterRecord) kind() kind { return kindCluster }

func (r *ClusterRecord) fields(c *codec.Codec, _ int16) { codec.String(c, &r.ID) }

func (r *ClusterRecord) apply(d *draft) error {
	if d.clusterID != "" && d.clusterID != r.ID {
		return fmt.Errorf("the cluster has id %q and cannot take %q", d.clusterID, r.ID)
	}
	d.clusterID = r.ID
	return nil
}

// ProducerIDsRecord marks every producer id below Next as given out.
type ProducerIDsRecord struct{ Next int64 }

func (*ProducerIDsRecord) kind() kind { return kindProducerIDs }

func (r *ProducerIDsRecord) fields(c *codec.Codec, _ int16) { codec.Int64(c, &r.Next) }

func (r *ProducerIDsRecord) apply(d *draft) error {
	if r.Next < d.nextProducerID {
		return fmt.Errorf("the next producer id cannot go back from %d to %d", d.nextProducerID, r.Next)
	}
	d.nextProducerID = r.Next
	return nil
}

// ConfigRecord sets one setting of a resource, or removes it if Value is nil.
type ConfigRecord struct {
	Resource Resource
	Name     string
	Value    *string
}

func (*ConfigRecord) kind() kind { return kindConfig }

func (r *ConfigRecord) fields(c *codec.Codec, _ int16) {
	codec.Int8(c, &r.Resource.Type)
	codec.String(c, &r.Resource.Name)
	codec.String(c, &r.Name)
	codec.Optional(c, &r.Value, codec.String)
}

func (r *ConfigRecord) apply(d *draft) error {
	if r.Resource.IsLevel1Seed() {
		d.applyLevel1Seed(r)
		return nil
	}
	configs := d.writableConfigs(r.Resource)
	if r.Value == nil {
		delete(configs, r.Name)
	} else {
		configs[r.Name] = *r.Value
	}
	d.putConfigs(r.Resource, configs)
	return nil
}
