package node

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	widenTimeout    = 5 * time.Second
	widenRetryDelay = time.Second
	minISRName      = "min.insync.replicas"
)

// widener gives the internal topics more replicas when the cluster has grown. It
// runs on brokers, whose settings say how those topics should be, and only the
// active broker with the lowest id acts. There are two steps, and the topic's
// metadata.ReplicasMark carries them across restarts:
//
//  1. The mark is set to the new count, on which the controller starts the
//     reassignments. If the topic's own minimum ISR was held down by its few
//     replicas, the mark also notes the one that it should have.
//  2. Once the new replicas are in sync, that minimum is set. Any earlier, it
//     would stop the coordinators' writes.
type widener struct {
	node *Node
	wake chan struct{}
}

func (n *Node) startWidener() {
	n.widener = &widener{node: n, wake: make(chan struct{}, 1)}
	ctx, stop := context.WithCancel(context.Background())
	var task sync.WaitGroup
	task.Go(func() { n.widener.run(ctx) })
	n.onClose(func() {
		stop()
		task.Wait()
	})
}

// imageChanged is called once the node shows the new image.
func (w *widener) imageChanged() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *widener) run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-w.wake:
		case <-retry:
		case <-ctx.Done():
			return
		}
		retry = nil
		if err := w.step(ctx); err != nil {
			w.node.Logger.Debug("cannot fit the internal topics to the cluster yet", zap.Error(err))
			retry = time.After(widenRetryDelay)
		}
	}
}

func (w *widener) step(ctx context.Context) error {
	n, image := w.node, w.node.image()
	first := slices.IndexFunc(image.Brokers(), (*metadata.Broker).IsActive)
	if image.Level() < metadata.Level2 || first < 0 || image.Brokers()[first].ID != n.id {
		return nil
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	for name, internal := range n.coordinators {
		if topic := image.Topic(name); topic != nil && !n.Settings.IsSet(internal.replicasSetting.Name()) {
			request.Resources = append(request.Resources, w.changesFor(image, topic, internal.describe)...)
		}
	}
	if len(request.Resources) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, widenTimeout)
	defer cancel()
	response, err := n.callController(ctx, request)
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.IncrementalAlterConfigsResponse).Resources {
		err = cmp.Or(err, refusalOf(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

type configChange = kmsg.IncrementalAlterConfigsRequestResource

// changesFor returns the next step for one topic, if one is due.
func (w *widener) changesFor(image *metadata.Image, topic *metadata.Topic, describe func() Topic) []configChange {
	mark := metadata.Resource{Type: metadata.ReplicasMark, Name: topic.Name}
	marked, wanted := cmp.Or(image.Configs(mark)[metadata.MarkedReplicas], "1"), image.DefaultReplicas()
	dueMinISR := image.Configs(mark)[minISRName]
	if dueMinISR == "" && marked == strconv.Itoa(wanted) || !image.MayWiden(topic, wanted) {
		return nil
	}
	fewest := len(slices.MinFunc(topic.Partitions, func(a, b *metadata.Partition) int {
		return cmp.Compare(len(a.Replicas), len(b.Replicas))
	}).Replicas)

	if dueMinISR != "" {
		changes := []configChange{alteration(mark, minISRName, nil)}
		if due, _ := strconv.Atoi(dueMinISR); due <= fewest { // unless an admin has cancelled the move
			changes = append(changes, alteration(metadata.TopicResource(topic.Name), minISRName, &dueMinISR))
		}
		return changes
	}
	change := alteration(mark, metadata.MarkedReplicas, new(strconv.Itoa(wanted)))
	if fewest < wanted {
		w.node.Logger.Info("the cluster has grown, so an internal topic gets more replicas",
			zap.String("topic", topic.Name), zap.Int("replicas", wanted))
		stored, _ := strconv.Atoi(image.Configs(metadata.TopicResource(topic.Name))[minISRName])
		if fitting, _ := strconv.Atoi(describe().Settings[minISRName]); stored == fewest && stored < fitting {
			change.Configs = append(change.Configs, alteration(mark, minISRName, new(strconv.Itoa(fitting))).Configs...)
		}
	}
	return []configChange{change}
}

// alteration sets one setting, or removes it if value is nil.
func alteration(r metadata.Resource, name string, value *string) configChange {
	op := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: value}
	if value == nil {
		op.Op = kmsg.IncrementalAlterConfigOpDelete
	}
	return configChange{ResourceType: r.Type, ResourceName: r.Name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{op}}
}
