package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// checkMinISRScope refuses changes that would let brokers and the controller
// disagree about a minimum ISR, on which the ELR depends.
func (d *decision) checkMinISRScope(change configChange, configs map[string]string) error {
	if change.resource.Type != kmsg.ConfigResourceTypeBroker {
		return nil
	}
	_, wasSet := d.image.Configs(change.resource)[minISRSetting]
	_, isSet := configs[minISRSetting]
	mentioned := slices.ContainsFunc(change.ops, func(op configOp) bool { return op.Name == minISRSetting })
	switch {
	case change.resource.Name != "" && mentioned:
		return protocol.Errorf(kerr.InvalidConfig, "%s can be changed for a topic or for the whole cluster, not for one broker", minISRSetting)
	case !isSet && (wasSet || mentioned):
		return protocol.Errorf(kerr.InvalidConfig, "the cluster's %s can be changed but not removed", minISRSetting)
	}
	return nil
}

// topicsWithNewElectionRules returns the topics whose minimum ISR or leave to
// elect uncleanly may have been changed by config records.
func (d *decision) topicsWithNewElectionRules(records []metadata.Record) []*metadata.Topic {
	topics := topicSet{}
	for _, record := range records {
		config, ok := record.(*metadata.ConfigRecord)
		switch {
		case !ok || config.Name != minISRSetting && config.Name != uncleanElectionSetting:
		case config.Resource.Type == kmsg.ConfigResourceTypeBroker:
			return slices.Collect(d.image.Topics())
		case config.Resource.Type == kmsg.ConfigResourceTypeTopic:
			topic := d.image.Topic(config.Resource.Name)
			topics[topic.ID] = topic
		}
	}
	return topics.byName()
}

func (d *decision) followElectionRules(topic *metadata.Topic, oldMinISR int) {
	d.editEach(topic, func(*metadata.Partition) bool { return true }, func(e *edit) {
		if e.minISR(e.Replicas) == min(oldMinISR, len(e.Replicas)) {
			return
		}
		// The ELR was earned under the old minimum. The new partition epoch keeps
		// a leader from shrinking its ISR until it knows the new one.
		e.ELR, e.LastKnownELR = nil, union(e.LastKnownELR, e.ELR)
		e.PartitionEpoch++
	})
}
