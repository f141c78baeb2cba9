package controller

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// topicLeader stands for the partitions of a topic that one broker leads.
type topicLeader struct {
	topic  string
	leader int32
}

// enforcedMinISR is the min.insync.replicas under which the leader holds its high
// watermark still. The ELR is unsound under any higher one, and each node's own
// settings may give another.
func (c *Controller) enforcedMinISR(image *metadata.Image, of topicLeader) int {
	_, topicHasOne := image.Configs(metadata.TopicResource(of.topic))[minISRSetting]
	_, clusterHasOne := image.Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeBroker})[minISRSetting]
	if leader := image.Broker(of.leader); leader != nil && leader.MinISR != 0 && !topicHasOne && !clusterHasOne {
		return int(leader.MinISR)
	}
	return cmp.Or(c.options.Policy.MinISR(image, of.topic), 1)
}

func (d *decision) minISR(of topicLeader) int {
	size, known := d.minISRs[of]
	if !known {
		size = d.enforcedMinISR(d.image, of)
		d.minISRs[of] = size
	}
	return size
}

func (pc *partitionChange) minISRSetting() int {
	return pc.d.minISR(topicLeader{pc.topic.Name, pc.Leader})
}

func (pc *partitionChange) minISR() int { return pc.MinISR(pc.minISRSetting()) }

// adoptDefaultMinISR completes the registration of a broker that joined before
// Level2, when it could only give 1 for an unset minimum. It has enforced the
// default all along, so whatever ELR its partitions have stays sound.
func (d *decision) adoptDefaultMinISR(h Heartbeat) {
	if h.MinISR == metadata.DefaultMinISR && d.image.Level() >= metadata.Level2 &&
		d.image.Broker(h.NodeID).MinISR != h.MinISR {
		d.changeBroker(h.NodeID, func(b *metadata.Broker) { b.MinISR = h.MinISR })
	}
}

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
		return protocol.Errorf(kerr.InvalidConfig,
			"%s can be changed for a topic or for the whole cluster, not for one broker", minISRSetting)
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

func (d *decision) followElectionRules(topic *metadata.Topic, before *metadata.Image) {
	d.changeEach(topic, func(*metadata.Partition) bool { return true }, func(pc *partitionChange) {
		oldMinISR := d.enforcedMinISR(before, topicLeader{topic.Name, pc.Leader})
		if pc.minISR() == pc.MinISR(oldMinISR) {
			return
		}
		// The ELR was earned under the old minimum. The new partition epoch keeps
		// a leader from shrinking its ISR until it knows the new one.
		pc.ELR, pc.LastKnownELR = nil, union(pc.LastKnownELR, pc.ELR)
		pc.PartitionEpoch++
	})
}
