package node

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
)

func TestChoosingADeadLetterTopicNeedsARightOnIt(t *testing.T) {
	l := startLone(t, withACLs, "allow.everyone.if.no.acl.found=true")
	conn, setting := l.dial(), config.GroupDeadLetterTopic.Name()
	allow := func(topic string, op kmsg.ACLOperation) {
		request := &kmsg.CreateACLsRequest{Version: 1, Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: topic,
			ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:ANONYMOUS", Host: "*",
			Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}}
		require.Zero(t, answerTo[*kmsg.CreateACLsResponse](l, conn, request).Results[0].ErrorCode)
	}
	edit := func(topic string) error {
		request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Value: &topic}},
		}}}
		return kerr.ErrorForCode(answerTo[*kmsg.IncrementalAlterConfigsResponse](l, conn, request).Resources[0].ErrorCode)
	}
	replace := func(topic string) error {
		request := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers",
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: setting, Value: &topic}},
		}}}
		return kerr.ErrorForCode(answerTo[*kmsg.AlterConfigsResponse](l, conn, request).Resources[0].ErrorCode)
	}
	chosen := func() string { return config.GroupDeadLetterTopic.Get(l.View().GroupSettings("workers")) }

	require.NoError(t, edit("dlq.open"))
	allow("dlq.open", kmsg.ACLOperationRead) // which closes it to all else
	require.NoError(t, replace("dlq.open"), "restating the group's topic needs no right")

	allow("dlq.theirs", kmsg.ACLOperationRead)
	allow("dlq.written", kmsg.ACLOperationWrite)
	allow("dlq.managed", kmsg.ACLOperationAlterConfigs)
	for _, choose := range []func(string) error{edit, replace} {
		for _, topic := range []string{"dlq.written", "dlq.managed", ""} {
			require.NoError(t, choose(topic))
			require.ErrorIs(t, choose("dlq.theirs"), kerr.TopicAuthorizationFailed)
			require.ErrorIs(t, choose(" dlq.theirs "), kerr.TopicAuthorizationFailed)
			require.Equal(t, topic, chosen())
		}
	}
}

func TestDirectingCopiesOfRecordsNeedsAlterOnTheCluster(t *testing.T) {
	l := startLone(t, withACLs, "allow.everyone.if.no.acl.found=true")
	conn, topic, copies := l.dial(), config.GroupDeadLetterTopic.Name(), config.GroupDeadLetterCopy.Name()
	set := func(name, value string) error {
		request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
		}}}
		return kerr.ErrorForCode(answerTo[*kmsg.IncrementalAlterConfigsResponse](l, conn, request).Resources[0].ErrorCode)
	}
	require.NoError(t, set(copies, "true"))
	require.NoError(t, set(topic, "dlq.ours"))
	closeCluster := &kmsg.CreateACLsRequest{Version: 1, Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeCluster, ResourceName: "kafka-cluster",
		ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:ANONYMOUS", Host: "*",
		Operation: kmsg.ACLOperationAlterConfigs, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}
	require.Zero(t, answerTo[*kmsg.CreateACLsResponse](l, conn, closeCluster).Results[0].ErrorCode)

	require.NoError(t, set(copies, "true"), "restating it needs no right")
	require.ErrorIs(t, set(topic, "dlq.mine"), kerr.ClusterAuthorizationFailed)
	require.NoError(t, set(copies, "false"))
	require.NoError(t, set(topic, "dlq.mine"))
	require.ErrorIs(t, set(copies, " TRUE"), kerr.ClusterAuthorizationFailed)
	require.False(t, config.GroupDeadLetterCopy.Get(l.View().GroupSettings("workers")))
}
