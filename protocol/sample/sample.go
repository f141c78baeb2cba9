// Package sample makes a plausible request of any API, for the tests that go
// through all of them. It is not offered to other programs.
package sample

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Subject is what a request is to be about.
type Subject struct {
	Topic           string
	TopicID         [16]byte
	Group           string
	TransactionalID string
	Batch           []byte // for Produce
}

// Request returns a request with one element in each list. It suits every version.
func Request(key kmsg.Key, about Subject) kmsg.Request {
	request := key.Request()
	about.fill("", reflect.ValueOf(request).Elem())
	switch r := request.(type) {
	case *kmsg.ProduceRequest:
		r.Acks, r.Topics[0].Partitions[0].Records = -1, about.Batch
	case *kmsg.FetchRequest:
		r.ReplicaID, r.ForgottenTopics, r.Topics[0].Partitions[0].PartitionMaxBytes = -1, nil, 1<<20
	case *kmsg.ListOffsetsRequest:
		r.ReplicaID = -1
	case *kmsg.MetadataRequest:
		r.Topics[0].TopicID = [16]byte{}
	case *kmsg.DeleteTopicsRequest:
		r.Topics[0].TopicID = [16]byte{}
	case *kmsg.CreateTopicsRequest:
		r.Topics[0] = kmsg.CreateTopicsRequestTopic{Topic: about.Topic, NumPartitions: 1, ReplicationFactor: 1}
	case *kmsg.CreatePartitionsRequest:
		r.Topics[0].Count, r.Topics[0].Assignment = 2, nil
	case *kmsg.InitProducerIDRequest:
		r.TransactionTimeoutMillis = 60_000
	case *kmsg.JoinGroupRequest:
		r.MemberID, r.SessionTimeoutMillis, r.RebalanceTimeoutMillis = "", 10_000, 10_000
	case *kmsg.SyncGroupRequest:
		r.ProtocolType, r.Protocol = new("sample"), new("sample")
	case *kmsg.ConsumerGroupHeartbeatRequest:
		r.RebalanceTimeoutMillis, r.Topics = 10_000, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	case *kmsg.ShareFetchRequest:
		r.MaxRecords, r.BatchSize, r.ForgottenTopicsData, r.Topics[0].Partitions[0].AcknowledgementBatches = 10, 10, nil, nil
	case *kmsg.ShareAcknowledgeRequest:
		r.ShareSessionEpoch = 1
	case *kmsg.ListConfigResourcesRequest:
		r.ResourceTypes = nil
	case *kmsg.UnregisterBrokerRequest:
		r.BrokerID = 1000
	}
	return request
}

func (s Subject) fill(field string, v reflect.Value) {
	switch value, isKnown := s.valueOf(field, v.Type()); {
	case isKnown:
		v.Set(reflect.ValueOf(value).Convert(v.Type()))
	case v.Kind() == reflect.Struct:
		if defaulted, ok := v.Addr().Interface().(interface{ Default() }); ok {
			defaulted.Default()
		}
		for inner, value := range v.Fields() {
			if inner.IsExported() {
				s.fill(inner.Name, value)
			}
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		s.fill(field, v.Index(0))
	case v.Kind() == reflect.Pointer:
		if _, isKnown := s.valueOf(field, v.Type().Elem()); isKnown {
			v.Set(reflect.New(v.Type().Elem()))
			s.fill(field, v.Elem())
		}
	case v.Kind() == reflect.String:
		v.SetString("sample")
	}
}

func (s Subject) valueOf(field string, kind reflect.Type) (value any, isKnown bool) {
	switch reflect.Zero(kind).Interface().(type) {
	case [16]byte:
		return s.TopicID, field == "TopicID"
	case kmsg.ConfigResourceType:
		return kmsg.ConfigResourceTypeTopic, true
	case kmsg.ACLResourceType:
		return kmsg.ACLResourceTypeTopic, true
	case kmsg.ACLResourcePatternType:
		return kmsg.ACLResourcePatternTypeLiteral, true
	case kmsg.ACLOperation:
		return kmsg.ACLOperationRead, true
	case kmsg.ACLPermissionType:
		return kmsg.ACLPermissionTypeAllow, true
	case string:
		return s.textOf(field)
	}
	return nil, false
}

func (s Subject) textOf(field string) (text string, isKnown bool) {
	switch field {
	case "Topic", "TopicNames", "SubscribedTopicNames", "ResourceName":
		return s.Topic, true
	case "Group", "Groups", "GroupID", "GroupIDs", "CoordinatorKey", "CoordinatorKeys":
		return s.Group, true
	case "TransactionalID", "TransactionalIDs":
		return s.TransactionalID, true
	case "MemberID":
		return "c2FtcGxlLW1lbWJlci1pZA", true
	case "PrincipalType", "OwnerPrincipalType":
		return "User", true
	case "OwnerPrincipalName":
		return "sample", true
	case "Principal":
		return "User:sample", true
	case "Value":
		return "1", true
	}
	return "", false
}
