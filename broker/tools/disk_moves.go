package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wait"
)

// diskMovePoll is the pause between two looks at the moves on a broker.
const diskMovePoll = 200 * time.Millisecond

// DiskMove is a replica on its way from one of a broker's log directories to another.
type DiskMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      string `json:"from"`
	To        string `json:"to"`
	// Bytes is the replica's size, and CopiedBytes what the new directory has so far.
	Bytes       int64 `json:"bytes"`
	CopiedBytes int64 `json:"copied_bytes"`
}

func (m DiskMove) name() topicPartition { return topicPartition{m.Topic, m.Partition} }

// brokerDirs is one broker's log directories.
type brokerDirs []kmsg.DescribeLogDirsResponseDir

// replicas lists them by topic and partition. To is empty for one that is not moving.
func (dirs brokerDirs) replicas() []DiskMove {
	byName := map[topicPartition]DiskMove{}
	for _, dir := range dirs {
		for _, topic := range dir.Topics {
			for _, p := range topic.Partitions {
				replica := byName[topicPartition{topic.Topic, p.Partition}]
				replica.Topic, replica.Partition = topic.Topic, p.Partition
				if p.IsFuture {
					replica.To, replica.CopiedBytes = dir.Dir, p.Size
				} else {
					replica.From, replica.Bytes = dir.Dir, p.Size
				}
				byName[replica.name()] = replica
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b DiskMove) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
}

func (dirs brokerDirs) paths() (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, dir.Dir)
	}
	return paths
}

func describeDirs(ctx context.Context, client *kgo.Client, broker int32) (brokerDirs, error) {
	reply, err := client.Broker(int(broker)).RetriableRequest(ctx, kmsg.NewPtrDescribeLogDirsRequest())
	if err != nil {
		return nil, fmt.Errorf("describe the disks of broker %d: %w", broker, err)
	}
	described := reply.(*kmsg.DescribeLogDirsResponse)
	return described.Dirs, kerr.ErrorForCode(described.ErrorCode)
}

// DiskMoveRequest picks replicas on one broker. A field that is empty picks any.
type DiskMoveRequest struct {
	Broker     int32
	Topic      string
	Partitions []int32
	From       string
	// To is where they go. Without it, they are spread over the other directories by free space.
	To string
	// Cancel picks those that are moving, to To if that is set, and sends them back.
	Cancel bool
}

func (r DiskMoveRequest) picks(replica DiskMove) bool {
	return replica.From != "" && (r.Topic == "" || replica.Topic == r.Topic) &&
		(r.Partitions == nil || slices.Contains(r.Partitions, replica.Partition)) &&
		(r.From == "" || replica.From == r.From)
}

// PlanDiskMoves returns the moves that a request asks for, by topic and partition, or that it cancels.
func PlanDiskMoves(ctx context.Context, client *kgo.Client, r DiskMoveRequest) ([]DiskMove, error) {
	brokers, err := DiscoverBrokers(ctx, client)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == r.Broker }) {
		return nil, notFoundError(fmt.Sprintf("there is no running broker %d; klamm cluster lists them", r.Broker))
	}
	dirs, err := describeDirs(ctx, client, r.Broker)
	if err != nil {
		return nil, err
	}
	return r.plan(dirs)
}

func (r DiskMoveRequest) plan(dirs brokerDirs) ([]DiskMove, error) {
	for _, path := range []string{r.From, r.To} {
		switch at := slices.Index(dirs.paths(), path); {
		case path == "":
		case at < 0:
			return nil, notFoundError(fmt.Sprintf("the broker has no log directory %q, only %q", path, dirs.paths()))
		case dirs[at].ErrorCode != 0:
			return nil, fmt.Errorf("%s is offline: %w", path, kerr.ErrorForCode(dirs[at].ErrorCode))
		}
	}
	picked := slices.DeleteFunc(dirs.replicas(), func(replica DiskMove) bool { return !r.picks(replica) })
	named := len(slices.Compact(slices.Sorted(slices.Values(r.Partitions))))
	if r.Topic != "" && r.From == "" && len(picked) < max(named, 1) {
		return nil, notFoundError(fmt.Sprintf("broker %d does not have those replicas of %q", r.Broker, r.Topic))
	}
	moves := []DiskMove{}
	for _, replica := range picked {
		switch {
		case r.Cancel && (replica.To == "" || r.To != "" && replica.To != r.To):
		case r.Cancel || r.To == "" || replica.To == r.To:
			moves = append(moves, replica)
		case replica.From != r.To:
			replica.To, replica.CopiedBytes = r.To, 0
			moves = append(moves, replica)
		}
	}
	if r.Cancel {
		return moves, nil
	}
	return moves, dirs.findRoom(moves)
}

// findRoom gives each move that has no directory the one with the most room left, the largest
// first. It refuses moves that do not fit, for the broker would hold them up.
func (dirs brokerDirs) findRoom(moves []DiskMove) error {
	room := map[string]int64{}
	for _, dir := range dirs {
		if dir.ErrorCode == 0 && !dir.IsCordoned {
			if room[dir.Dir] = dir.UsableBytes; dir.UsableBytes == Unknown {
				room[dir.Dir] = math.MaxInt64
			}
		}
	}
	bySize := make([]*DiskMove, len(moves))
	for i := range moves {
		bySize[i] = &moves[i]
	}
	slices.SortStableFunc(bySize, func(a, b *DiskMove) int { return cmp.Compare(b.Bytes, a.Bytes) })
	for _, m := range bySize {
		if m.To == "" {
			others := slices.Sorted(maps.Keys(room))
			others = slices.DeleteFunc(others, func(dir string) bool { return dir == m.From })
			if len(others) == 0 {
				return errors.New("the broker has no other log directory that works and is not cordoned")
			}
			m.To = slices.MaxFunc(others, func(a, b string) int { return cmp.Compare(room[a], room[b]) })
		}
		if _, isOpen := room[m.To]; !isOpen {
			return fmt.Errorf("%s is cordoned; take it out of the broker's cordoned.log.dirs", m.To)
		}
		// One byte more lets empty replicas take turns too.
		if room[m.To] -= m.Bytes - m.CopiedBytes + 1; room[m.To] < 0 {
			return fmt.Errorf("%s has no room for %s-%d and the larger ones", m.To, m.Topic, m.Partition)
		}
	}
	return nil
}

// StartDiskMoves begins moves on a broker.
func StartDiskMoves(ctx context.Context, client *kgo.Client, broker int32, moves []DiskMove) error {
	// The reply has no messages. A plan names no directory that is cordoned or offline, which leaves these causes.
	err := alterLogDirs(ctx, client, broker, moves, func(m DiskMove) string { return m.To })
	switch {
	case errors.Is(err, kerr.InvalidReplicaAssignment):
		return fmt.Errorf("the directory appeared as another went missing, so it may be a bare mount point; "+
			"if it is a new disk, restart the broker once more: %w", err)
	case errors.Is(err, kerr.KafkaStorageError):
		return fmt.Errorf("the directory takes no writes, or the replica is offline or waits for lost files; "+
			"klamm doctor says which: %w", err)
	}
	return err
}

// CancelDiskMoves keeps the replicas where they were.
func CancelDiskMoves(ctx context.Context, client *kgo.Client, broker int32, moves []DiskMove) error {
	err := alterLogDirs(ctx, client, broker, moves, func(m DiskMove) string { return m.From })
	if errors.Is(err, kerr.InvalidReplicaAssignment) {
		return fmt.Errorf("to keep a replica where it is, take its directory out of cordoned.log.dirs: %w", err)
	}
	return err
}

func alterLogDirs(
	ctx context.Context, client *kgo.Client, broker int32, moves []DiskMove, dirOf func(DiskMove) string,
) error {
	request, places := kmsg.NewPtrAlterReplicaLogDirsRequest(), map[string]int{}
	for _, m := range moves {
		if _, isListed := places[dirOf(m)]; !isListed {
			places[dirOf(m)] = len(request.Dirs)
			request.Dirs = append(request.Dirs, kmsg.AlterReplicaLogDirsRequestDir{Dir: dirOf(m)})
		}
		dir := &request.Dirs[places[dirOf(m)]]
		if n := len(dir.Topics); n == 0 || dir.Topics[n-1].Topic != m.Topic {
			dir.Topics = append(dir.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: m.Topic})
		}
		topic := &dir.Topics[len(dir.Topics)-1]
		topic.Partitions = append(topic.Partitions, m.Partition)
	}
	reply, err := client.Broker(int(broker)).RetriableRequest(ctx, request)
	if err != nil {
		return fmt.Errorf("move replicas on broker %d: %w", broker, err)
	}
	for _, topic := range reply.(*kmsg.AlterReplicaLogDirsResponse).Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("%s-%d: %w", topic.Topic, p.Partition, err)
			}
		}
	}
	return nil
}

// AwaitDiskMoves returns once none of the moves is under way, and reports those that are
// meanwhile. It is an error if a replica that the broker still shows has not arrived.
func AwaitDiskMoves(
	ctx context.Context, client *kgo.Client, broker int32, moves []DiskMove, report func([]DiskMove),
) error {
	wanted := map[topicPartition]string{}
	for _, m := range moves {
		wanted[m.name()] = m.To
	}
	for {
		dirs, err := describeDirs(ctx, client, broker)
		if err != nil {
			return err
		}
		away := slices.DeleteFunc(dirs.replicas(), func(r DiskMove) bool {
			return wanted[r.name()] == "" || wanted[r.name()] == r.From
		})
		left := slices.DeleteFunc(slices.Clone(away), func(r DiskMove) bool { return r.To == "" })
		if len(left) == 0 {
			return dirs.checkArrived(moves, away)
		}
		report(left)
		if err := wait.Sleep(ctx, diskMovePoll); err != nil {
			return err
		}
	}
}

func (dirs brokerDirs) checkArrived(moves, away []DiskMove) error {
	for _, dir := range dirs {
		isInvolved := func(m DiskMove) bool { return m.From == dir.Dir || m.To == dir.Dir }
		if err := kerr.ErrorForCode(dir.ErrorCode); err != nil && slices.ContainsFunc(moves, isInvolved) {
			return fmt.Errorf("%s has gone offline: %w", dir.Dir, err)
		}
	}
	if len(away) > 0 {
		return fmt.Errorf("%s-%d is in %s: its move was cancelled, or the broker's log says what stopped it",
			away[0].Topic, away[0].Partition, away[0].From)
	}
	return nil
}
