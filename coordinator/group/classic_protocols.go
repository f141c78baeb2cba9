package group

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// memberProtocol is a way of assigning that a member knows, and what the member
// has to say in it.
type memberProtocol struct {
	name     string
	metadata []byte
}

// protocolList holds a member's protocols, the preferred one first. It is never modified.
type protocolList []memberProtocol

// protocolsOf copies a request's protocols, keeping the first of each name.
func protocolsOf(request *kmsg.JoinGroupRequest) protocolList {
	var list protocolList
	seen := map[string]bool{}
	for _, p := range request.Protocols {
		if !seen[p.Name] {
			seen[p.Name] = true
			list = append(list, memberProtocol{p.Name, bytes.Clone(p.Metadata)})
		}
	}
	return list
}

func (l protocolList) metadata(name string) []byte {
	for _, p := range l {
		if p.name == name {
			return p.metadata
		}
	}
	return nil
}

func (p memberProtocol) equal(other memberProtocol) bool {
	return p.name == other.name && bytes.Equal(p.metadata, other.metadata)
}

func (l protocolList) has(p memberProtocol) bool { return slices.ContainsFunc(l, p.equal) }

func (l protocolList) equal(other protocolList) bool {
	return slices.EqualFunc(l, other, memberProtocol.equal)
}

// protocolCounts says how many members know each protocol.
type protocolCounts map[string]int

func (c protocolCounts) add(list protocolList, delta int) {
	for _, p := range list {
		count(c, p.name, delta)
	}
}

// firstShared returns the first protocol in list that all of the members know.
func (c protocolCounts) firstShared(list protocolList, members int) (string, bool) {
	for _, p := range list {
		if c[p.name] == members {
			return p.name, true
		}
	}
	return "", false
}

// selectProtocol lets each member vote for its favourite among the protocols that
// all know. A tie goes to the protocol that got there first.
func selectProtocol(lists []protocolList) string {
	supporters := protocolCounts{}
	for _, list := range lists {
		supporters.add(list, 1)
	}
	votes, winner, most := map[string]int{}, "", 0
	for _, list := range lists {
		name, _ := supporters.firstShared(list, len(lists))
		if votes[name]++; votes[name] > most {
			winner, most = name, votes[name]
		}
	}
	return winner
}

func selectProtocolOf(members []*classicMember) string {
	lists := make([]protocolList, len(members))
	for i, m := range members {
		lists[i] = m.protocols
	}
	return selectProtocol(lists)
}

// count changes a tally, which holds no zeros.
func count[K comparable](tally map[K]int, key K, delta int) {
	if tally[key] += delta; tally[key] == 0 {
		delete(tally, key)
	}
}
