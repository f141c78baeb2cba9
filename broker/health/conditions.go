// Package health is the one place that decides what is wrong with a cluster.
//
// Whoever shows health gathers a Cluster of facts and has it judged. A node gathers
// them from its own state, for the metrics and /readyz. The command line, the doctor
// and the console gather them as Kafka clients, helped by each broker's Report. A fact
// that could not be learned is never taken for a good one.
//
// It does no I/O, and is not offered to other programs.
package health

// Condition names one way to be unwell. It is a label of the metrics, a kind of the
// doctor's findings and a name in JSON, so scripts and alerts rely on it.
type Condition string

// The conditions.
const (
	NoQuorum          Condition = "no_quorum"
	BrokerCutOff      Condition = "broker_cut_off"
	BrokerUnreachable Condition = "broker_unreachable"
	Offline           Condition = "offline_partitions"
	UnderMinISR       Condition = "under_min_isr"
	WritesRefused     Condition = "writes_refused"
	WritesStalled     Condition = "writes_stalled"
	BrokerDown        Condition = "broker_down"
	VoterDown         Condition = "voter_down"
	StorageRefusing   Condition = "storage_refusing"
	UnderReplicated   Condition = "under_replicated"
	SingleReplica     Condition = "single_replica"
	MinISROne         Condition = "min_isr_one"
	EmptyBroker       Condition = "empty_broker"
	Moving            Condition = "moving"
)

// Severity grades a condition, or a whole cluster.
type Severity string

// The severities.
const (
	Critical Severity = "critical" // clients cannot work
	Warning  Severity = "warning"  // they can, with less in reserve
	Notice   Severity = "notice"   // nothing is wrong
	// A cluster is Unknown if nothing was found but something could not be learned.
	Unknown Severity = "unknown"
	OK      Severity = "ok"
)

// Subject is what a condition counts.
type Subject string

// The subjects.
const (
	OfCluster   Subject = "cluster"
	OfBroker    Subject = "broker"
	OfVoter     Subject = "controller"
	OfPartition Subject = "partition"
)

// Definition describes a condition. Its Phrase follows a count of its Subject.
type Definition struct {
	Condition Condition
	Severity  Severity
	Subject   Subject
	Phrase    string
}

// Definitions lists every condition, the worst first, and causes before their effects.
func Definitions() []Definition {
	return []Definition{
		{
			NoQuorum, Critical, OfCluster,
			"without an active controller, so no leader or in-sync replica can be replaced",
		},
		{BrokerCutOff, Critical, OfBroker, "cut off from the active controller, with an outdated view for clients"},
		{BrokerUnreachable, Critical, OfBroker, "offered to clients but not answering"},
		{Offline, Critical, OfPartition, "without a leader, which cannot be read or written"},
		{UnderMinISR, Critical, OfPartition, "with too few replicas in sync to take writes with acks=all"},
		{WritesRefused, Critical, OfPartition, "with an in-sync replica whose storage refuses writes"},
		{WritesStalled, Critical, OfPartition, "with writes that wait in vain to be committed"},
		{BrokerDown, Warning, OfBroker, "down while holding replicas"},
		{VoterDown, Warning, OfVoter, "missing from the quorum"},
		{StorageRefusing, Warning, OfBroker, "with a log directory that refuses writes"},
		{UnderReplicated, Warning, OfPartition, "with a replica out of sync"},
		{SingleReplica, Warning, OfPartition, "with a single replica, in a cluster that could hold more"},
		{MinISROne, Warning, OfPartition, "with min.insync.replicas=1, so one copy is enough to acknowledge a write"},
		{EmptyBroker, Warning, OfBroker, "without any replica, while others hold several"},
		{Moving, Notice, OfPartition, "being moved to other brokers"},
	}
}
