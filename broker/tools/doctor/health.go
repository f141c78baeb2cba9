package doctor

import (
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools"
)

// remedies has one for each of package health's conditions that is a problem.
var remedies = map[health.Condition]string{
	health.NoQuorum: "Start the controllers that are down, or mend the network between them, until a majority runs " +
		"and reaches each other. Until then, what brokers say of leaders and replicas is outdated.",
	health.BrokerCutOff: "Mend its network to the controllers, or stop it: clients that reach it are sent to leaders " +
		"that may have been replaced.",
	health.BrokerUnreachable: "See whether it runs, and whether its advertised address can be reached from here. " +
		"One that has just died is replaced within broker.session.timeout.ms, if there is a quorum.",
	health.Offline: "Start the brokers that hold these replicas. klamm cluster shows which are up.",
	health.UnderMinISR: "Start the brokers that are out of sync, or mend their disks and network. " +
		"Lowering min.insync.replicas lets writes through, with fewer copies.",
	health.WritesRefused: "Free space on that broker's disk, or mend it. Writes resume by themselves.",
	health.WritesStalled: "Check the disks of the replicas in sync, and the network between them and the leader. " +
		"A follower that stays behind is dropped after replica.lag.time.max.ms, if there is a quorum.",
	health.BrokerDown:      "Start it. If it is gone for good, klamm cluster retire moves its replicas.",
	health.VoterDown:       "Start it, or mend its network. The cluster stops deciding once half of its controllers are missing.",
	health.StorageRefusing: "Free space on its disk, or mend it. Its replicas return by themselves.",
	health.UnderReplicated: "Start the brokers that are missing from klamm cluster. If all are up, check the disk and " +
		"network of those out of sync; one that was just started catches up by itself.",
	health.SingleReplica: "Such a partition is offline while its broker is, and lost with its disk. Add replicas with " +
		"klamm topic alter --replicas.",
	health.MinISROne: "With three replicas, set min.insync.replicas=2. Otherwise a write with acks=all can be " +
		"acknowledged by one broker alone, and lost with it.",
	health.EmptyBroker: "A new broker gets only new partitions. Move some to it with klamm cluster rebalance, " +
		"or stop it if it is not needed.",
}

const lossRemedy = " Where all of them are up, none is known to hold every record: give a broker its log directory back " +
	"and restart it, or see with klamm accept-loss what an unclean election would lose."

// reportHealth turns the verdict into findings. With named topics, it leaves out what
// concerns only the cluster's reserves.
func (e *examination) reportHealth(h tools.Health) {
	e.report.Skipped = append(e.report.Skipped, h.Unknown...)
	topics := map[string]health.Topic{}
	for _, t := range h.Facts.Topics {
		topics[t.Name] = t
	}
	for _, p := range h.Verdict {
		if len(e.Topics) > 0 && p.Topic == "" && p.Severity != health.Critical {
			continue
		}
		if p.Severity == health.Notice {
			e.report.Notes = append(e.report.Notes, h.Summarize(p))
			continue
		}
		finding := Finding{
			Kind: Kind(p.Condition), Severity: p.Severity, Topic: p.Topic, Summary: h.Summarize(p), Remedy: remedies[p.Condition],
		}
		if p.Subject == health.OfPartition {
			finding.Evidence = partitionEvidence(h, p, topics[p.Topic])
		} else {
			finding.Evidence = nodeEvidence(h, p)
		}
		if p.Condition == health.Offline && slices.ContainsFunc(p.IDs, func(i int32) bool {
			return areOffered(h.Facts, topics[p.Topic].Partitions[i].Replicas)
		}) {
			finding.Remedy += lossRemedy
		}
		finding.Evidence = examples(finding.Evidence)
		e.add(finding)
	}
}

func brokerOf(facts *health.Cluster, id int32) health.Broker {
	if i := slices.IndexFunc(facts.Brokers, func(b health.Broker) bool { return b.ID == id }); i >= 0 {
		return facts.Brokers[i]
	}
	return health.Broker{ID: id}
}

func areOffered(facts *health.Cluster, ids []int32) bool {
	return !slices.ContainsFunc(ids, func(id int32) bool { return !brokerOf(facts, id).IsOffered })
}

func partitionEvidence(h tools.Health, problem health.Problem, topic health.Topic) (lines []string) {
	for _, number := range problem.IDs {
		p := topic.Partitions[number]
		line := fmt.Sprintf("partition %d: replicas on %s, in sync [%s]", number, tools.FormatNumbers(p.Replicas), tools.FormatNumbers(p.ISR))
		switch problem.Condition {
		case health.UnderMinISR:
			line += fmt.Sprintf(", below min.insync.replicas=%d", p.MinISR)
		case health.WritesStalled:
			line += fmt.Sprintf("; leader %d has records that are not being committed", p.Leader)
		case health.WritesRefused:
			for _, id := range p.Unwritable {
				line += fmt.Sprintf("; broker %d: %s", id, and(brokerOf(h.Facts, id).Refusals))
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func nodeEvidence(h tools.Health, problem health.Problem) (lines []string) {
	ids := problem.IDs
	switch problem.Condition {
	case health.VoterDown:
		return []string{h.Quorum.String()}
	case health.NoQuorum:
		for _, b := range h.Facts.Brokers {
			ids = append(ids, b.ID)
		}
	}
	for _, id := range ids {
		lines = append(lines, fmt.Sprintf("broker %d %s", id, describeBroker(h, brokerOf(h.Facts, id))))
	}
	return lines
}

func describeBroker(h tools.Health, b health.Broker) string {
	switch {
	case b.IsSilent:
		return fmt.Sprintf("does not answer: %v", h.Silences[b.ID])
	case b.Contact == health.OutOfContact:
		return "answers, but reaches no active controller"
	case !b.IsOffered:
		return "is named among the replicas, but not among the live brokers"
	case len(b.Refusals) > 0:
		return "says: " + and(b.Refusals)
	}
	return "is up, and holds " + tools.Plural(b.Replicas, "replica")
}

// hidesTheRest reports whether the other checks would wait in vain for an answer, or
// judge by what is outdated. They know to pass over a partition that has no leader.
func hidesTheRest(v health.Verdict) bool {
	return slices.ContainsFunc(v, func(p health.Problem) bool { return p.Severity == health.Critical && p.Condition != health.Offline })
}
