package internaltopics

import (
	"cmp"
	"context"
	"errors"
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
// metadata.ReplicaFit carries them across restarts:
//
//  1. The fit is set to the new count, on which the controller starts the
//     reassignments. If the topic's own minimum ISR was held down by its few
//     replicas, the fit also notes the one that it should have.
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
	var errs []error
	for _, t := range a.topics {
		if existing := image.Topic(t.name); existing != nil && t.followsCluster(a.Settings) {
			errs = append(errs, a.advance(ctx, image, existing, t.Definition))
		}
	}
	if t := image.Topic(SchemasTopic); t != nil && image.ReplicaFit(t.ID).Replicas > 0 && schemas.followsCluster(a.Settings) {
		errs = append(errs, a.advance(ctx, image, t, schemas))
	}
	return errors.Join(errs...)
}

// advance takes one topic's next step, if one is due.
func (a *replicaAdder) advance(ctx context.Context, image *metadata.Image, topic *metadata.Topic, d Definition) error {
	fit, wanted := image.ReplicaFit(topic.ID), image.DefaultReplicas()
	if fit.DueMinISR == 0 && int(max(fit.Replicas, 1)) == wanted || !image.CanAddReplicas(topic, wanted) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, alterTimeout)
	defer cancel()
	own := metadata.TopicResource(topic.Name)
	fewest := len(slices.MinFunc(topic.Partitions, func(a, b *metadata.Partition) int {
		return cmp.Compare(len(a.Replicas), len(b.Replicas))
	}).Replicas)

	if due := int(fit.DueMinISR); due > 0 {
		if due <= fewest { // unless an admin has cancelled the move
			change := admin.ConfigChange{Resource: own, Values: map[string]*string{minISRName: new(strconv.Itoa(due))}}
			if err := a.Admin.AlterConfigs(ctx, change); err != nil {
				return err
			}
		}
		fit.DueMinISR = 0
		return a.FitReplicas(ctx, metadata.ReplicaFitRecord{Topic: topic.ID, ReplicaFit: fit})
	}
	fit.Replicas = int32(wanted)
	if fewest < wanted {
		a.Logger.Info("the cluster has grown, so an internal topic gets more replicas",
			zap.String("topic", topic.Name), zap.Int("replicas", wanted))
		stored, _ := strconv.Atoi(image.Configs(own)[minISRName])
		fitting, _ := strconv.Atoi(d.fitted(a.Settings, image).Settings[minISRName])
		if stored == fewest && stored < fitting {
			fit.DueMinISR = int32(fitting)
		}
	}
	return a.FitReplicas(ctx, metadata.ReplicaFitRecord{Topic: topic.ID, ReplicaFit: fit})
}
