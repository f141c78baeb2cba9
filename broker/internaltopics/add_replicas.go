package internaltopics

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	alterTimeout    = 5 * time.Second
	alterRetryDelay = time.Second
	minISRName      = "min.insync.replicas"
)

// replicaAdder gives the internal topics more replicas when the cluster has grown. It
// runs on brokers, whose settings say how those topics should be, and only the
// active broker with the lowest id acts. There are two steps, and the topic's
// metadata.ReplicasMark carries them across restarts:
//
//  1. The mark is set to the new count, on which the controller starts the
//     reassignments. If the topic's own minimum ISR was held down by its few
//     replicas, the mark also notes the one that it should have.
//  2. Once the new replicas are in sync, that minimum is set. Any earlier, it
//     would stop the coordinators' writes.
type replicaAdder struct {
	Options
	topics  []*topic
	changed wait.Signal
	cancel  context.CancelFunc
	task    sync.WaitGroup
}

func (a *replicaAdder) start(options Options, topics []*topic) {
	ctx, cancel := context.WithCancel(context.Background())
	a.Options, a.topics, a.changed, a.cancel = options, topics, wait.NewSignal(), cancel
	a.task.Go(func() { a.run(ctx) })
}

func (a *replicaAdder) stop() {
	a.cancel()
	a.task.Wait()
}

func (a *replicaAdder) run(ctx context.Context) {
	for retryIn := wait.Forever; ; {
		if wait.For(ctx, a.changed, retryIn); ctx.Err() != nil {
			return
		}
		retryIn = wait.Forever
		if err := a.step(ctx); err != nil {
			a.Logger.Debug("cannot fit the internal topics to the cluster yet", zap.Error(err))
			retryIn = alterRetryDelay
		}
	}
}

func (a *replicaAdder) step(ctx context.Context) error {
	image := a.View().Image
	first := slices.IndexFunc(image.Brokers(), (*metadata.Broker).IsActive)
	if image.Level() < metadata.Level2 || first < 0 || image.Brokers()[first].ID != a.NodeID {
		return nil
	}
	var changes []admin.ConfigChange
	for _, t := range a.topics {
		if existing := image.Topic(t.name); existing != nil && t.followsCluster(a.Settings) {
			changes = append(changes, a.changesFor(image, existing, t.Definition)...)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, alterTimeout)
	defer cancel()
	return a.Admin.AlterConfigs(ctx, changes...)
}

// changesFor returns the next step for one topic, if one is due.
func (a *replicaAdder) changesFor(image *metadata.Image, topic *metadata.Topic, d Definition) []admin.ConfigChange {
	mark, own := metadata.Resource{Type: metadata.ReplicasMark, Name: topic.Name}, metadata.TopicResource(topic.Name)
	marked, wanted := cmp.Or(image.Configs(mark)[metadata.MarkedReplicas], "1"), image.DefaultReplicas()
	dueMinISR := image.Configs(mark)[minISRName]
	if dueMinISR == "" && marked == strconv.Itoa(wanted) || !image.CanAddReplicas(topic, wanted) {
		return nil
	}
	fewest := len(slices.MinFunc(topic.Partitions, func(a, b *metadata.Partition) int {
		return cmp.Compare(len(a.Replicas), len(b.Replicas))
	}).Replicas)

	if dueMinISR != "" {
		changes := []admin.ConfigChange{{Resource: mark, Values: map[string]*string{minISRName: nil}}}
		if due, _ := strconv.Atoi(dueMinISR); due <= fewest { // unless an admin has cancelled the move
			changes = append(changes, admin.ConfigChange{
				Resource: own, Values: map[string]*string{minISRName: &dueMinISR},
			})
		}
		return changes
	}
	values := map[string]*string{metadata.MarkedReplicas: new(strconv.Itoa(wanted))}
	if fewest < wanted {
		a.Logger.Info("the cluster has grown, so an internal topic gets more replicas",
			zap.String("topic", topic.Name), zap.Int("replicas", wanted))
		stored, _ := strconv.Atoi(image.Configs(own)[minISRName])
		fitting, _ := strconv.Atoi(d.fitted(a.Settings, image).Settings[minISRName])
		if stored == fewest && stored < fitting {
			values[minISRName] = new(strconv.Itoa(fitting))
		}
	}
	return []admin.ConfigChange{{Resource: mark, Values: values}}
}
