package controller

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Unclean recovery, as KIP-966 calls it, is the election by comparing logs. The questions
// ride on the replies to heartbeats, and the answers on the next heartbeats. They are
// kept only in the sessions, so a new controller asks again.

// LogEnd is where a replica's log ends.
type LogEnd struct {
	protocol.PartitionID
	LeaderEpoch int32 // of the last record; -1 if the log has none
	End         int64
	IsRepaired  bool // so it may lack committed records
}

// maxWantedLogEnds bounds one heartbeat's questions; the rest follow in later ones.
const maxWantedLogEnds = 10_000

// logEndQuery is a question to one broker about one leaderless partition.
type logEndQuery struct {
	leaderEpoch int32 // the partition's when asked; a later leader voids the answer
	answer      *LogEnd
}

func needsRecovery(p *metadata.Partition) bool { return len(p.ISR) == 0 && len(p.ELR) == 0 }

// askForLogEnds returns the logs that a broker has yet to report, and drops
// the answers that no longer matter.
func (d *decision) askForLogEnds(broker *metadata.Broker, s *session) []protocol.PartitionID {
	var wanted []protocol.PartitionID
	earlier := s.logEndQueries
	s.logEndQueries = map[protocol.PartitionID]logEndQuery{}
	for _, topic := range d.watchlist.leaderless.byName() {
		for index := range int32(len(topic.Partitions)) {
			p, id := d.partition(topic, index), protocol.PartitionID{Topic: topic.ID, Partition: index}
			if !needsRecovery(p) || len(p.Replicas) == 1 || !slices.Contains(p.Replicas, broker.ID) ||
				broker.IsOffline(id) {
				continue
			}
			if q := earlier[id]; q.answer != nil && q.leaderEpoch == p.LeaderEpoch {
				s.logEndQueries[id] = q
			} else if len(wanted) < maxWantedLogEnds {
				s.logEndQueries[id] = logEndQuery{leaderEpoch: p.LeaderEpoch}
				wanted = append(wanted, id)
			}
		}
	}
	return wanted
}

// handleLogEnds keeps the answers that were asked for, and elects where they
// were the last ones missing.
func (d *decision) handleLogEnds(s *session, ends []LogEnd) {
	for _, end := range ends {
		q, asked := s.logEndQueries[end.PartitionID]
		topic := d.image.TopicByID(end.Topic)
		if asked && topic != nil {
			s.logEndQueries[end.PartitionID] = logEndQuery{leaderEpoch: q.leaderEpoch, answer: &end}
			d.changePartition(topic, end.Partition).save()
		}
	}
}

// recoverFromLogEnds chooses a leader when the ISR and ELR are both empty.
// Their last members each held every committed record and can only have lost a
// tail, so unless all of them did, the highest (epoch, end) among them has it all.
// A log that retention has emptied has no epoch, but all that it deleted was
// committed, so it outranks one that ends before it does.
//
// A repaired log proves nothing. If only such have answered, the election waits for a last
// member that is offline or whose disk is away, since that one may be whole.
func (pc *partitionChange) recoverFromLogEnds() (brokerID int32, found bool) {
	if !needsRecovery(&pc.Partition) || pc.IsLost() {
		return 0, false
	}
	if len(pc.Replicas) == 1 {
		return pc.Replicas[0], pc.isUsable(pc.Replicas[0])
	}
	var best, bestEmpty *LogEnd
	var emptyID int32
	var isAnyWhole bool
	isAnyAbsent := slices.ContainsFunc(pc.Lost, func(lost metadata.LostCopy) bool { return !lost.IsBehind })
	for _, id := range within(pc.Replicas, pc.LastKnownELR) {
		if broker := pc.d.image.Broker(id); broker == nil || broker.IsOffline(pc.id) {
			isAnyAbsent = isAnyAbsent || broker != nil
			continue // no answer will come
		}
		end := pc.reportedEnd(id)
		if end == nil {
			return 0, false
		}
		isAnyWhole = isAnyWhole || !end.IsRepaired
		if best == nil || cmp.Or(cmp.Compare(end.LeaderEpoch, best.LeaderEpoch), cmp.Compare(end.End, best.End)) > 0 {
			brokerID, best = id, end
		}
		if end.LeaderEpoch < 0 && (bestEmpty == nil || end.End > bestEmpty.End) {
			emptyID, bestEmpty = id, end
		}
	}
	if best == nil || isAnyAbsent && !isAnyWhole && !pc.mayLoseRecords() {
		return 0, false
	}
	if bestEmpty != nil && bestEmpty.End > best.End {
		brokerID, best = emptyID, bestEmpty
	}
	return pc.longestExtension(brokerID, best)
}

// longestExtension prefers any other running replica whose log contains best's.
// It saves records that the last members lost. A later epoch alone is no proof,
// since it may belong to a leader whose records were never committed.
func (pc *partitionChange) longestExtension(brokerID int32, best *LogEnd) (int32, bool) {
	for _, id := range without(pc.Replicas, pc.LastKnownELR...) {
		if broker := pc.d.image.Broker(id); broker == nil || broker.IsOffline(pc.id) || pc.d.sessions[id] == nil {
			continue
		}
		end := pc.reportedEnd(id)
		if end == nil {
			return 0, false
		}
		if end.End > best.End && (end.LeaderEpoch == best.LeaderEpoch || best.End == 0) {
			brokerID, best = id, end
		}
	}
	return brokerID, true
}

// reportedEnd returns nil unless the replica is usable and has answered since
// the partition last had a leader.
func (pc *partitionChange) reportedEnd(brokerID int32) *LogEnd {
	s := pc.d.sessions[brokerID]
	if s == nil || !pc.isUsable(brokerID) || pc.before.Leader != metadata.NoLeader {
		return nil
	}
	if q := s.logEndQueries[pc.id]; q.leaderEpoch == pc.LeaderEpoch {
		return q.answer
	}
	return nil
}
