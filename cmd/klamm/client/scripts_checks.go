package client

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file has the scripts that Compose files use to ask whether a broker is up.

func apiVersionsScript() *cobra.Command {
	command := &cobra.Command{Use: "kafka-broker-api-versions", Short: "list each broker's API versions"}
	return defineScript(command, func(s *session) error {
		// As in Kafka, a broker's silence is no failure: a container often cannot reach what it advertises.
		s.connection.seedSuffices = true
		if err := s.awaitBroker(); err != nil {
			return err
		}
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{}
		cluster, err := request.RequestWith(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		for _, broker := range cluster.Brokers {
			printAPIVersions(s, broker)
		}
		return nil
	})
}

func printAPIVersions(s *session, broker kmsg.MetadataResponseBroker) {
	const patience = 2 * time.Second // well within a health check's own
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	rack := *cmp.Or(broker.Rack, new("null"))
	head := fmt.Sprintf("%s:%d (id: %d rack: %s) ->", broker.Host, broker.Port, broker.NodeID, rack)
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "klamm", "1"
	reply, err := request.RequestWith(ctx, s.kafka.Broker(int(broker.NodeID)))
	if err != nil {
		s.line("%s ERROR: %v", head, err)
		return
	}
	s.line("%s (", head)
	for _, api := range reply.ApiKeys {
		fmt.Fprintf(s.out, "\t%s(%d): %d to %d\n",
			kmsg.NameForKey(api.ApiKey), api.ApiKey, api.MinVersion, api.MaxVersion)
	}
	s.line(")")
}

func (s *session) awaitMetadata() (kadm.Metadata, error) {
	if err := s.awaitBroker(); err != nil {
		return kadm.Metadata{}, err
	}
	return kadm.NewClient(s.kafka).BrokerMetadata(s.ctx)
}

func clusterScript() *cobra.Command {
	command := &cobra.Command{Use: "kafka-cluster [ACTION]", Short: "show the cluster-id"}
	return defineScript(command, func(s *session) error {
		if len(s.args) == 0 || s.args[0] != "cluster-id" {
			return s.unsupported("unknown action")
		}
		cluster, err := s.awaitMetadata()
		if err == nil {
			s.line("Cluster ID: %s", cluster.Cluster)
		}
		return err
	})
}

func quorumScript() *cobra.Command {
	command := &cobra.Command{Use: "kafka-metadata-quorum [ACTION]", Short: "describe --status"}
	status := command.Flags().Bool("status", false, "show the quorum's leader")
	return defineScript(command, func(s *session) error {
		if len(s.args) == 0 || s.args[0] != "describe" || !*status {
			return s.unsupported("unknown action")
		}
		cluster, err := s.awaitMetadata()
		if err != nil {
			return err
		}
		request := kmsg.NewPtrDescribeQuorumRequest()
		request.Topics = []kmsg.DescribeQuorumRequestTopic{
			{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
		}
		reply, err := request.RequestWith(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		if len(reply.Topics) == 0 || len(reply.Topics[0].Partitions) == 0 {
			return cmp.Or[error](kerr.ErrorForCode(reply.ErrorCode), kerr.UnknownServerError)
		}
		log := reply.Topics[0].Partitions[0]
		if err := kerr.ErrorForCode(log.ErrorCode); err != nil {
			return err
		}
		s.table("", [][]any{
			{"ClusterId:", cluster.Cluster}, {"LeaderId:", log.LeaderID},
			{"LeaderEpoch:", log.LeaderEpoch}, {"HighWatermark:", log.HighWatermark},
		})
		return nil
	})
}

func cubScript() *cobra.Command {
	command := &cobra.Command{Use: "cub [ARGUMENT...]", Aliases: []string{"ub"}, Short: "kafka-ready BROKERS SECONDS"}
	flags := command.Flags()
	properties := flags.StringP("config", "c", "", "client properties")
	flags.StringP("security-protocol", "s", "", "has no effect, as with -b in Confluent's")
	return defineScript(command, func(s *session) error {
		if len(s.args) > 0 && s.args[0] == "zk-ready" {
			s.note("Klamm needs no ZooKeeper, so there is nothing to wait for.")
			return nil
		}
		if len(s.args) != 3 || s.args[0] != "kafka-ready" {
			return s.unsupported("unknown action")
		}
		brokers, brokersErr := strconv.Atoi(s.args[1])
		seconds, secondsErr := strconv.ParseUint(s.args[2], 10, 31)
		if brokersErr != nil || secondsErr != nil {
			return s.unsupported("give two numbers")
		}
		if *properties != "" {
			if err := flags.Set("command-config", *properties); err != nil {
				return err
			}
		}
		patience := time.Duration(seconds) * time.Second
		if err := s.followZooKeeper(patience); err != nil {
			return err
		}
		return s.keepTrying(patience, func() error { return s.checkBrokerCount(brokers) })
	})
}

func (s *session) checkBrokerCount(wanted int) error {
	if s.kafka == nil {
		if err := s.connect(); err != nil {
			return err
		}
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	reply, err := request.RequestWith(s.ctx, s.kafka)
	if err == nil && len(reply.Brokers) < wanted {
		err = fmt.Errorf("%d of %d brokers are ready", len(reply.Brokers), wanted)
	}
	if err != nil {
		return Unreachable(err)
	}
	return nil
}
