package conformance

import (
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	addSecured("ACLs",
		suite.Wire("are created, found and deleted", aclsAreKept, aclKeys...),
		suite.Wire("filters select by pattern", aclFiltersSelect, aclKeys...).From(1),
		suite.Wire("bad ones are refused", badACLsAreRefused),
		suite.Wire("prefixes, hosts and denials", aclsDecide),
		suite.Wire("operations imply others", operationsAreImplied),
		suite.Wire("listings leave out what is denied", listingsAreFiltered),
		suite.Wire("writing to some topic earns a producer id", producerIDNeedsWrite),
		suite.Wire("auto-creation needs Create", autoCreationNeedsCreate),
	)
}

type acl = kmsg.CreateACLsRequestCreation

func allow(principal string, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) acl {
	return acl{
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: principal, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func prefixed(a acl) acl { a.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed; return a }
func denied(a acl) acl   { a.PermissionType = kmsg.ACLPermissionTypeDeny; return a }

func from(host string, a acl) acl { a.Host = host; return a }

func findACL(a acl) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: a.ResourceType, ResourceName: &a.ResourceName, ResourcePatternType: a.ResourcePatternType,
		Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
	}
}

// grant returns once the ACLs are in force.
func grant(t *suite.T, acls ...acl) {
	suite.OK(t, &kmsg.CreateACLsRequest{Creations: acls})
	for _, a := range acls {
		t.Await("the ACL shows", func() bool { return len(suite.OK(t, findACL(a)).Resources) == 1 })
	}
}

func aclsAreKept(t *suite.T) {
	a := allow("User:"+t.Name("u"), kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, t.Name("g"))
	require.Empty(t, suite.OK(t, findACL(a)).Resources)
	grant(t, a, a)
	remove := &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: &a.Principal, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}}
	require.Len(t, suite.OK(t, remove).Results[0].MatchingACLs, 1)
	require.Empty(t, suite.OK(t, remove).Results[0].MatchingACLs)
	t.Await("the ACL is gone", func() bool { return len(suite.OK(t, findACL(a)).Resources) == 0 })
}

func aclFiltersSelect(t *suite.T) {
	principal, stem := "User:"+t.Name("u"), t.Name("t")
	on := func(name string) acl { return allow(principal, kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, name) }
	grant(t, on(stem+"-a"), on(stem+"-b"), prefixed(on(stem)), on("*"))
	found := func(pattern kmsg.ACLResourcePatternType, name string) (names []string) {
		req := findACL(on(name))
		req.ResourcePatternType = pattern
		for _, r := range suite.OK(t, req).Resources {
			names = append(names, r.ResourceName)
		}
		return names
	}
	require.ElementsMatch(t, []string{stem + "-a", stem, "*"}, found(kmsg.ACLResourcePatternTypeMatch, stem+"-a"))
	require.Equal(t, []string{stem + "-a"}, found(kmsg.ACLResourcePatternTypeAny, stem+"-a"))
	require.Equal(t, []string{stem}, found(kmsg.ACLResourcePatternTypeAny, stem))
	require.Empty(t, found(kmsg.ACLResourcePatternTypeLiteral, stem))
}

func badACLsAreRefused(t *suite.T) {
	principal, read := "User:"+t.Name("u"), kmsg.ACLOperationRead
	for _, a := range []acl{
		allow(principal, read, kmsg.ACLResourceTypeTopic, ""),
		allow(principal, read, kmsg.ACLResourceTypeCluster, "another-cluster"),
		allow("no-type", read, kmsg.ACLResourceTypeTopic, t.Name("t")),
	} {
		suite.Fails(t, &kmsg.CreateACLsRequest{Creations: []acl{a}}, kerr.InvalidRequest)
	}
}

func aclsDecide(t *suite.T) {
	principal, user := newUser(t)
	topic := t.Topic(1)
	write := func(name string) acl {
		return allow(principal, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, name)
	}
	produce := suite.Produce(topic, 0, suite.NewBatch("a").Bytes())

	grant(t, write(topic.Name[:len(topic.Name)-1]), from("192.0.2.1", write(topic.Name)), prefixed(write(topic.Name+"x")))
	suite.Fails(user, produce, kerr.TopicAuthorizationFailed)
	grant(t, from("127.0.0.1", prefixed(write(topic.Name[:len(topic.Name)-1]))), from("192.0.2.1", denied(write(topic.Name))))
	suite.OK(user, produce)
	suite.Fails(user, suite.Fetch(topic, 0, 0), kerr.TopicAuthorizationFailed)
	grant(t, denied(allow("User:*", kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, topic.Name)))
	suite.Fails(user, produce, kerr.TopicAuthorizationFailed)
	require.EqualValues(t, 1, t.Offset(topic, 0, suite.Latest), "a super user is not denied, and refused writes left nothing")
}

func operationsAreImplied(t *suite.T) {
	principal, user := newUser(t)
	topic, group := t.Topic(1), t.Group()
	onTopic := func(op kmsg.ACLOperation) acl { return allow(principal, op, kmsg.ACLResourceTypeTopic, topic.Name) }
	grant(t, onTopic(kmsg.ACLOperationRead), onTopic(kmsg.ACLOperationAlterConfigs), denied(onTopic(kmsg.ACLOperationWrite)),
		allow(principal, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, group))
	const readAndDescribe = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDescribe

	metadata := suite.Metadata(topic.Name)
	metadata.IncludeTopicAuthorizedOperations = true
	require.EqualValues(t, readAndDescribe|1<<kmsg.ACLOperationAlterConfigs|1<<kmsg.ACLOperationDescribeConfigs,
		suite.OK(user, metadata).Topics[0].AuthorizedOperations)

	suite.OK(user, suite.OffsetCommit(group, topic, 0, 1))
	described := suite.OK(user, &kmsg.DescribeGroupsRequest{Groups: []string{group}, IncludeAuthorizedOperations: true})
	require.EqualValues(t, readAndDescribe, described.Groups[0].AuthorizedOperations)

	cluster := &kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1}
	require.Zero(t, suite.OK(user, cluster).ClusterAuthorizedOperations)
	grant(t, allow(principal, kmsg.ACLOperationAlter, kmsg.ACLResourceTypeCluster, "kafka-cluster"))
	require.EqualValues(t, 1<<kmsg.ACLOperationAlter|1<<kmsg.ACLOperationDescribe, suite.OK(user, cluster).ClusterAuthorizedOperations)
}

func listingsAreFiltered(t *suite.T) {
	principal, user := newUser(t)
	topics, groups, ids := []suite.Topic{t.Topic(1), t.Topic(1)}, []string{t.Group(), t.Group()}, []string{t.TransactionalID(), t.TransactionalID()}
	for i := range 2 {
		suite.OK(t, suite.OffsetCommit(groups[0], topics[i], 0, 1))
		suite.OK(t, suite.OffsetCommit(groups[1], topics[i], 0, 1))
		suite.OK(t, &kmsg.InitProducerIDRequest{TransactionalID: &ids[i], TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1})
	}
	describe := kmsg.ACLOperationDescribe
	grant(t, allow(principal, describe, kmsg.ACLResourceTypeTopic, topics[0].Name),
		allow(principal, describe, kmsg.ACLResourceTypeGroup, groups[0]), allow(principal, describe, kmsg.ACLResourceTypeTransactionalId, ids[0]))

	require.Len(t, suite.OK(user, &kmsg.MetadataRequest{}).Topics, 1)
	require.Len(t, suite.OK(user, kmsg.NewPtrDescribeTopicPartitionsRequest()).Topics, 1)
	require.Len(t, suite.OK(user, kmsg.NewPtrListGroupsRequest()).Groups, 1)
	require.Len(t, suite.OK(user, kmsg.NewPtrListTransactionsRequest()).TransactionStates, 1)
	require.Len(t, suite.Offsets(suite.OK(user, suite.OffsetFetch(groups[0], nil))), 1)

	byID := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: topics[1].ID}}}
	require.Nil(t, suite.Fails(user, byID, kerr.TopicAuthorizationFailed).Topics[0].Topic, "the name stays hidden")
	suite.Fails(user, suite.Metadata(t.MissingTopic().Name), kerr.TopicAuthorizationFailed)
}

func producerIDNeedsWrite(t *suite.T) {
	principal, user := newUser(t)
	req, stem := kmsg.NewPtrInitProducerIDRequest(), t.Name("t")
	write := func(name string) acl {
		return allow(principal, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, name)
	}
	grant(t, write(stem+"-denied"), denied(prefixed(write(stem+"-d"))))
	suite.Fails(user, req, kerr.ClusterAuthorizationFailed)
	grant(t, prefixed(write(stem)))
	t.Await("an id is given", func() bool { return suite.Do(user, req).ErrorCode == 0 })
}

func autoCreationNeedsCreate(t *suite.T) {
	principal, user := newUser(t)
	name := t.TopicName()
	grant(t, allow(principal, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, name))
	req := suite.Metadata(name)
	req.AllowAutoTopicCreation = true
	suite.Fails(user, req, kerr.TopicAuthorizationFailed)
	grant(t, allow(principal, kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic, name))
	t.Unrecorded(func() {
		t.Await("the topic exists", func() bool {
			return slices.ContainsFunc(suite.Do(user, req).Topics, func(topic kmsg.MetadataResponseTopic) bool { return topic.ErrorCode == 0 })
		})
	})
}
