package controller

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

func TestARangeAsHostWaitsForEveryNode(t *testing.T) {
	for host, want := range map[string]error{
		"10.0.0.0/8": nil, "2001:db8::/32": nil,
		"10.0.0.0/33": kerr.InvalidRequest, "office/8": kerr.InvalidRequest, "::ffff:10.0.0.0/104": kerr.InvalidRequest,
	} {
		acl := metadata.ACL{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "t", Pattern: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:a", Host: host, Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeDeny,
		}
		require.ErrorIs(t, validateACL(acl, metadata.Level2), want, host)
		require.ErrorIs(t, validateACL(acl, metadata.Level1), kerr.UnsupportedVersion, host)
	}
}
