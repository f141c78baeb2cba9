package tools

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A throttle has two halves: topics list the replicas that it binds, and brokers give the rate.
const (
	sendingReplicas   = "leader.replication.throttled.replicas"
	receivingReplicas = "follower.replication.throttled.replicas"
	sendingRate       = "leader.replication.throttled.rate"
	receivingRate     = "follower.replication.throttled.rate"
)

// throttles is the topics that list throttled replicas.
type throttles struct {
	// ofMoves list partitions, as the tools for moving them do.
	ofMoves []string
	// standing list "*". That is an operator's lasting choice, and it needs the brokers' rates to stay.
	standing map[string]bool
}

func findThrottles(ctx context.Context, client *kgo.Client) (throttles, error) {
	found := throttles{standing: map[string]bool{}}
	names, err := TopicNames(ctx, client)
	if err != nil || len(names) == 0 {
		return found, err
	}
	all, err := TopicSettings(ctx, client, names...)
	for topic, settings := range all {
		switch sending, receiving := SettingValue(settings, sendingReplicas), SettingValue(settings, receivingReplicas); {
		case sending == "*" || receiving == "*":
			found.standing[topic] = true
		case sending != "" || receiving != "":
			found.ofMoves = append(found.ofMoves, topic)
		}
	}
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return found, err
}

// Throttle limits what each broker sends, and what it receives, for the given moves. If the cluster has
// a standing throttle, the brokers keep their own rates, and the result is false.
func Throttle(ctx context.Context, client *kgo.Client, moves []Reassignment, bytesPerSecond int64) (isRateSet bool, err error) {
	present, err := findThrottles(ctx, client)
	if err != nil {
		return false, err
	}
	senders, receivers := map[string][]string{}, map[string][]string{}
	for _, m := range moves {
		if len(m.Adding()) > 0 && !present.standing[m.Topic] {
			senders[m.Topic] = appendReplicas(senders[m.Topic], m.Partition, m.From)
			receivers[m.Topic] = appendReplicas(receivers[m.Topic], m.Partition, m.Adding())
		}
	}
	var requests []SettingsRequest
	for topic := range senders {
		requests = append(requests, SettingsRequest{Of: TopicResource(topic), Set: map[string]string{
			sendingReplicas: strings.Join(senders[topic], ","), receivingReplicas: strings.Join(receivers[topic], ","),
		}})
	}
	if err := submitSettings(ctx, client, false, requests...); err != nil || len(present.standing) > 0 {
		return false, err
	}
	rate := strconv.FormatInt(bytesPerSecond, 10)
	return true, alterEachBroker(ctx, client, SettingsRequest{Set: map[string]string{sendingRate: rate, receivingRate: rate}})
}

func appendReplicas(list []string, partition int32, brokers []int32) []string {
	for _, id := range brokers {
		list = append(list, fmt.Sprintf("%d:%d", partition, id))
	}
	return list
}

// alterEachBroker is for settings that Kafka takes only for one broker at a time.
func alterEachBroker(ctx context.Context, client *kgo.Client, request SettingsRequest) error {
	brokers, err := DiscoverBrokers(ctx, client)
	requests := make([]SettingsRequest, len(brokers))
	for i, b := range brokers {
		requests[i] = SettingsRequest{Of: BrokerResource(b.NodeID), Set: request.Set, Unset: request.Unset}
	}
	return errors.Join(err, submitSettings(ctx, client, false, requests...))
}

// Unthrottle removes the throttles of moves, whoever has set them. It needs no memory of what was
// moved, so it also cleans up after a command that was interrupted.
func Unthrottle(ctx context.Context, client *kgo.Client) error {
	present, err := findThrottles(ctx, client)
	if err != nil || len(present.ofMoves) == 0 {
		return err
	}
	if len(present.standing) == 0 {
		if err := alterEachBroker(ctx, client, SettingsRequest{Unset: []string{sendingRate, receivingRate}}); err != nil {
			return err
		}
	}
	requests := make([]SettingsRequest, len(present.ofMoves))
	for i, topic := range present.ofMoves {
		requests[i] = SettingsRequest{Of: TopicResource(topic), Unset: []string{sendingReplicas, receivingReplicas}}
	}
	if err := submitSettings(ctx, client, false, requests...); err != nil {
		return err
	}
	requests[len(requests)-1].await(ctx, client, nil)
	return nil
}
