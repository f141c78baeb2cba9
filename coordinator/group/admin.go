package group

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// ListGroups lists the groups of every type that this broker coordinates.
func (s *Service) ListGroups(ctx context.Context, _ Client, request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	states, types := newFilter(request.StatesFilter, strings.TrimSpace), newFilter(request.TypesFilter, strings.Clone)
	if states["not_ready"] { // as Kafka's filter spells it
		states[strings.ToLower(stateNotReady)] = true
	}
	response := kmsg.NewPtrListGroupsResponse()
	for _, partition := range s.runtime.Partitions() {
		var listed []kmsg.ListGroupsResponseGroup
		err := s.runtime.Do(ctx, partition, func(sh *shard, _ *coordinator.Op) error {
			for id, g := range sh.groups {
				if about := g.summary(); states.passes(about.state) && types.passes(about.groupType) {
					listed = append(listed, kmsg.ListGroupsResponseGroup{
						Group: id, ProtocolType: about.protocolType,
						GroupState: about.state, GroupType: about.groupType,
					})
				}
			}
			return nil
		})
		if err == nil {
			response.Groups = append(response.Groups, listed...)
		} else if !errors.Is(err, kerr.NotCoordinator) {
			response.ErrorCode, response.Groups = protocol.Code(err), nil
			break
		}
	}
	slices.SortFunc(response.Groups, func(a, b kmsg.ListGroupsResponseGroup) int {
		return cmp.Compare(a.Group, b.Group)
	})
	return response
}

// filter is a set of names in lower case. An empty one passes everything.
type filter map[string]bool

func newFilter(names []string, tidy func(string) string) filter {
	f := filter{}
	for _, name := range names {
		f[strings.ToLower(tidy(name))] = true
	}
	return f
}

func (f filter) passes(name string) bool { return len(f) == 0 || f[strings.ToLower(name)] }

// DescribeGroups describes classic groups. Any other id is reported as a dead group.
func (s *Service) DescribeGroups(
	ctx context.Context, _ Client, request *kmsg.DescribeGroupsRequest,
) *kmsg.DescribeGroupsResponse {
	response := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range request.Groups {
		var described kmsg.DescribeGroupsResponseGroup
		err := s.do(ctx, id, func(sh *shard, _ *coordinator.Op) error {
			g, err := find[*classicGroup](sh, id, classicType)
			if err == nil {
				described = g.describe()
			}
			return err
		})
		if err != nil {
			described = kmsg.NewDescribeGroupsResponseGroup()
			described.Group = id
			if !errors.Is(err, kerr.GroupIDNotFound) {
				described.ErrorCode = protocol.Code(err)
			} else if described.State = stateDead; request.Version >= 6 { // v6 says why (KIP-1043)
				described.ErrorCode, described.ErrorMessage = protocol.Code(err), protocol.Message(err)
			}
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}

// DeleteGroups deletes groups that have no members, with their offsets.
func (s *Service) DeleteGroups(
	ctx context.Context, _ Client, request *kmsg.DeleteGroupsRequest,
) *kmsg.DeleteGroupsResponse {
	response := kmsg.NewPtrDeleteGroupsResponse()
	seen := map[string]bool{}
	for _, id := range request.Groups {
		if seen[id] {
			continue
		}
		seen[id] = true
		var isShare bool
		err := s.do(ctx, id, func(sh *shard, op *coordinator.Op) error {
			if _, isShare = sh.groups[id].(*shareGroup); isShare {
				return nil
			}
			return sh.deleteGroup(op, id)
		})
		if err == nil && isShare {
			err = s.deleteShareGroup(ctx, id)
		}
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{
			Group: id, ErrorCode: protocol.Code(err),
		})
	}
	return response
}

func (s *shard) deleteGroup(op *coordinator.Op, id string) error {
	g := s.groups[id]
	if g == nil {
		return errNoGroup(id)
	}
	if !g.isEmpty() {
		return kerr.NonEmptyGroup
	}
	records := s.offsets.tombstones(id, func(protocol.TopicPartition, storedOffset) bool { return true })
	return op.WriteMany(append(records, g.tombstones()...)...)
}
