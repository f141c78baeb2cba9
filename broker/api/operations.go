package api

import "github.com/twmb/franz-go/pkg/kmsg"

// The operations that exist on each kind of resource, as the bit sets of
// authorized-operations fields. With no authorizer, every caller has them all.
const (
	configOperations = 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

	topicOperations int32 = configOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite |
		1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe
	groupOperations   int32 = configOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe
	clusterOperations int32 = configOperations | 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter |
		1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)
