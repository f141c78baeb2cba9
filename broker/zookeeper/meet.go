// Package zookeeper lets brokers that were set up for ZooKeeper become one cluster.
//
// Their settings name no controllers, only the ZooKeeper, so they use it once, as a place to meet:
//
//  1. Each posts its id and the address that its controller listener would have.
//  2. When enough have come, and no other has for a moment, any of them posts the voters. ZooKeeper
//     takes only the first such post, so all read the same, and so does a broker that comes later.
//  3. Each keeps the voters in its data directory, and never meets again.
//
// A broker that meets nobody posts that it runs alone, which turns later ones away.
//
// For the init commands of such set-ups, brokers.go finds the brokers and users.go keeps SCRAM users.
//
// It is not offered to other programs.
package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/klamm-io/klamm/broker/config"
)

const (
	// quietPeriod is how long after the last arrival the brokers are taken to be all there.
	quietPeriod = 2 * time.Second
	// longQuietPeriod takes its place where ids are the only sign of more brokers.
	longQuietPeriod = 15 * time.Second
	pollInterval    = 100 * time.Millisecond
	maxVoters       = 5
	alonePrefix     = "alone "
)

// board is the part of a ZooKeeper connection that a meeting uses.
type board interface {
	Create(path string, data []byte, flags int32, acl []zk.ACL) (string, error)
	Get(path string) ([]byte, *zk.Stat, error)
	Children(path string) ([]string, *zk.Stat, error)
}

// meeting is one broker's part in it.
type meeting struct {
	config.Meeting
	board board
	path  string // holds the members as children. The voters are at this path plus "-voters".
	acl   []zk.ACL
}

// attend returns controller.quorum.voters, or "" if the broker is to run alone.
func (m meeting) attend(ctx context.Context) (string, error) {
	if m.Plaintext != "" {
		if err := createAll(m.board, m.path+brokersSuffix+"/"+m.Plaintext, m.acl); err != nil {
			return "", err
		}
	}
	if err := m.post(m.path, "", zk.FlagPersistent); err != nil {
		return "", err
	}
	if err := m.post(m.path+"/"+m.Self+"#", "", zk.FlagEphemeralSequential); err != nil {
		return "", err
	}
	var members []string
	for changed := time.Now(); ; {
		if outcome, _, err := m.board.Get(m.path + "-voters"); !errors.Is(err, zk.ErrNoNode) {
			return m.accept(string(outcome), err)
		}
		present, err := m.members()
		if err != nil {
			return "", err
		}
		if !slices.Equal(present, members) {
			members, changed = present, time.Now()
		}
		// Those that share an id all stay for the quiet period, so that each sees the other.
		if id, ok := sharedID(members); ok {
			time.Sleep(quietPeriod)
			return "", fmt.Errorf("%w: two have the id %d, so give each its own broker.id", errCannotJoin, id)
		}
		if m.isComplete(members, time.Since(changed)) {
			if err := m.post(m.path+"-voters", m.propose(members), zk.FlagPersistent); err != nil {
				return "", err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("only these brokers came: %s", strings.Join(members, ", "))
		case <-time.After(pollInterval):
		}
	}
}

// post leaves what another has posted at the path.
func (m meeting) post(path, text string, flags int32) error {
	_, err := m.board.Create(path, []byte(text), flags, m.acl)
	if !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	return nil
}

var errCannotJoin = errors.New("the brokers that share this ZooKeeper cannot become one cluster")

// members returns each ID@HOST:PORT, in order of id.
func (m meeting) members() ([]string, error) {
	members, _, err := m.board.Children(m.path)
	for i := range members {
		members[i], _, _ = strings.Cut(members[i], "#")
	}
	slices.SortFunc(members, func(a, b string) int { return cmp.Compare(idOf(a), idOf(b)) })
	return members, err
}

func sharedID(members []string) (int32, bool) {
	for i := 1; i < len(members); i++ {
		if id := idOf(members[i]); id == idOf(members[i-1]) {
			return id, true
		}
	}
	return 0, false
}

func idOf(member string) int32 {
	text, _, _ := strings.Cut(member, "@")
	id, _ := strconv.ParseInt(text, 10, 32) // a bad one fails later, as a voter
	return int32(id)
}

// isComplete also waits for the first of a series of ids. That broker may show no sign of
// having peers, so the others must not found a cluster while it may be running alone.
// An id such as 42 or 999 is of no such series.
func (m meeting) isComplete(members []string, quiet time.Duration) bool {
	switch {
	case len(members) == 0 || quiet < quietPeriod:
		return false
	case m.NamesReplicas || config.IsFirstID(idOf(members[0])):
		return len(members) >= m.Least
	}
	return idOf(members[0])%100 >= 10 && quiet >= longQuietPeriod
}

// propose takes an odd number of voters, since one more would survive no more failures.
func (m meeting) propose(members []string) string {
	if len(members) == 1 {
		return alonePrefix + members[0]
	}
	count := min(len(members)-1+len(members)%2, maxVoters)
	if m.NeedsSoleVoter {
		count = 1
	}
	return strings.Join(members[:count], ",")
}

func (m meeting) accept(outcome string, err error) (string, error) {
	loner, isAlone := strings.CutPrefix(outcome, alonePrefix)
	switch {
	case err != nil || !isAlone:
		return outcome, err
	case idOf(loner) != idOf(m.Self):
		return "", fmt.Errorf("%w: broker %d came before the others, and runs alone", errCannotJoin, idOf(loner))
	}
	return "", nil
}
