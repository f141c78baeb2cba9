package report

// unit says how to show a metric, and which way is better.
type unit struct {
	name           string
	factor         float64
	higherIsBetter bool
}

var (
	ms           = unit{"ms", 1, false}
	seconds      = unit{"s", 1, false}
	microseconds = unit{"µs", 1, false}
	mebibytes    = unit{"MiB", 1, false}
	perSecond    = unit{"per s", 1, true}
	thousands    = unit{"thousand per s", 1e-3, true}
	mibPerSecond = unit{"MiB/s", 1, true}
)

// row is one line of a table.
type row struct {
	label, workload, metric string
	unit                    unit
}

// synced are the rows of the table for Klamm's default durability.
var synced = []row{
	{"Exec to first acknowledged record", "start", "ms", ms},
	{"100-byte records, one at a time", "single", "records_per_s", thousands},
	{"The same from 64 connections", "small", "records_per_s", thousands},
	{"1 KiB records, plain", "batched-none", "records_per_s", thousands},
	{"1 KiB records, plain, 3 replicas", "replicated-none", "records_per_s", thousands},
	{"End-to-end p99", "latency", "p99_ms", ms},
	{"Transactions, 64 producers", "transactions", "requests_per_s", perSecond},
	{"Offset commits, 64 groups", "commits", "requests_per_s", thousands},
	{"Create and write 10,000 partitions", "partitions", "seconds", seconds},
}

// againstKafka are the rows of the table for Kafka's default durability.
var againstKafka = []row{
	{"Exec to first acknowledged record", "start", "ms", ms},
	{"Resident memory, idle", "start", "idle_mib", mebibytes},
	{"Resident memory, under load", "batched-none", "peak_mib", mebibytes},
	{"CPU per GiB written, 256 KiB batches", "bulk", "write_cpu_s_per_gib", seconds},
	{"CPU per GiB read, 1 MiB fetches", "bulk", "read_cpu_s_per_gib", seconds},
	{"100-byte records, one at a time", "single", "records_per_s", thousands},
	{"The same from 64 connections", "small", "records_per_s", thousands},
	{"1 KiB records, plain", "batched-none", "records_per_s", thousands},
	{"1 KiB records, lz4", "batched-lz4", "records_per_s", thousands},
	{"1 KiB records, zstd", "batched-zstd", "records_per_s", thousands},
	{"1 KiB records, plain, 3 replicas", "replicated-none", "records_per_s", thousands},
	{"1 KiB records, lz4, 3 replicas", "replicated-lz4", "records_per_s", thousands},
	{"1 KiB records, zstd, 3 replicas", "replicated-zstd", "records_per_s", thousands},
	{"1 KiB records, plain, over TLS", "tls", "write_records_per_s", thousands},
	{"Reading them over TLS", "tls", "read_records_per_s", thousands},
	{"Reading with 1 MiB fetches", "bulk", "read_mib_per_s", mibPerSecond},
	{"Fetches of 100 consumers that tail one topic", "tails", "requests_per_s", thousands},
	{"Share group, records accepted", "share", "records_per_s", thousands},
	{"Offset commits, 64 groups", "commits", "requests_per_s", thousands},
	{"End-to-end p99", "latency", "p99_ms", ms},
	{"End-to-end p99, 3 replicas", "replicated-latency", "p99_ms", ms},
	{"Transactions, 64 producers", "transactions", "requests_per_s", perSecond},
	{"Transactions, 1 producer", "transactions-serial", "requests_per_s", perSecond},
	{"Create and write 10,000 partitions", "partitions", "seconds", seconds},
	{"Writes resume after the leader is killed", "failover", "ms", ms},
}

// againstFloor are the rows of the main table that the floor runs too.
var againstFloor = againstKafka[3:5]

var details = []row{
	{"Writing 256 KiB batches", "bulk", "write_mib_per_s", mibPerSecond},
	{"CPU per 100-byte request", "small", "cpu_us_per_request", microseconds},
	{"CPU per fetch of a tailing consumer", "tails", "cpu_us_per_request", microseconds},
	{"CPU per offset commit", "commits", "cpu_us_per_request", microseconds},
	{"CPU per GiB written over TLS", "tls", "write_cpu_s_per_gib", seconds},
	{"CPU per GiB read over TLS", "tls", "read_cpu_s_per_gib", seconds},
	{"CPU per GiB, plain", "batched-none", "cpu_s_per_gib", seconds},
	{"CPU per GiB, lz4", "batched-lz4", "cpu_s_per_gib", seconds},
	{"CPU per GiB, zstd", "batched-zstd", "cpu_s_per_gib", seconds},
	{"CPU per GiB, plain, 3 replicas", "replicated-none", "cpu_s_per_gib", seconds},
	{"CPU per GiB, lz4, 3 replicas", "replicated-lz4", "cpu_s_per_gib", seconds},
	{"CPU per GiB, zstd, 3 replicas", "replicated-zstd", "cpu_s_per_gib", seconds},
	{"CPU per transaction, 64 producers", "transactions", "cpu_us_per_request", microseconds},
	{"End-to-end median", "latency", "p50_ms", ms},
	{"End-to-end median, 3 replicas", "replicated-latency", "p50_ms", ms},
	{"Resident memory, 12,000 partitions", "partitions", "peak_mib", mebibytes},
}

var tools = []row{
	{"`kafka-producer-perf-test.sh`, records", "tools", "produce_printed", thousands},
	{"The broker's CPU per GiB produced", "tools", "produce_cpu_s_per_gib", seconds},
	{"`kafka-consumer-perf-test.sh`, records", "tools", "consume_printed", thousands},
	{"The broker's CPU per GiB consumed", "tools", "consume_cpu_s_per_gib", seconds},
	{"`kafka-e2e-latency.sh`, mean", "tools", "ping_printed", ms},
	{"The broker's CPU per round trip", "tools", "ping_cpu_us_per_request", microseconds},
}

// idle are the rows for a node with 940,000 partitions in 94,000 topics, none of which has a record.
var idle = []row{
	{"Creating them", "idle-partitions", "create_seconds", seconds},
	{"Resident memory at rest", "idle-partitions", "idle_mib", mebibytes},
	{"CPU at rest", "idle-partitions", "idle_cores", unit{"% of a core", 100, false}},
	{"From exec to the first record after `kill -9`", "idle-partitions", "restart_seconds", seconds},
	{"CPU time of that start", "idle-partitions", "restart_cpu_s", seconds},
}

// growths each have a second workload, named with -tenth.
var growths = []struct{ label, workload string }{
	{"1,000 and 10,000 partitions", "grow-partitions"},
	{"1,000 and 10,000 connections", "grow-connections"},
	{"1,000 and 10,000 groups", "grow-groups"},
	{"64 and 640 MiB stored", "grow-bytes"},
	{"1,000 and 10,000 topics", "grow-topics"},
	{"1,000 and 10,000 offsets of a group", "grow-offsets"},
	{"1,000 and 10,000 members of a group", "grow-members"},
	{"1,000 and 10,000 partitions of a share group", "grow-share-states"},
	{"1,000 and 10,000 transactional ids", "grow-transactions"},
	{"1,000 and 10,000 producer ids", "grow-producers"},
	{"1,000 and 10,000 segments", "grow-segments"},
	{"100,000 and 1,000,000 keys", "grow-keys"},
	{"1,000 and 10,000 ACLs on a topic", "grow-acls"},
	{"1,000 and 10,000 stored users", "grow-users"},
	{"1,000 and 10,000 quotas", "grow-quotas"},
	{"500 and 5,000 tokens", "grow-tokens"},
	{"1,000 and 10,000 users in a seed file", "grow-seed"},
	{"A line of 5 and 50 MB", "grow-line"},
}

// neighbours have each metric twice, with the prefixes alone_ and beside_.
var neighbours = []row{
	{"One busy partition beside 10,000 idle ones, records", "beside-idle", "records_per_s", thousands},
	{"The same with 3 replicas", "beside-idle-replicated", "records_per_s", thousands},
	{"End-to-end p99 beside a reader that is catching up", "catch-up", "p99_ms", ms},
	{"The slowest record of those runs", "catch-up", "max_ms", ms},
	{"End-to-end p99 beside `cat` of the same files", "catch-up-control", "p99_ms", ms},
}

func (w row) title() string { return w.label + ", " + w.unit.name }

func (r *Results) of(w row, system string) figure {
	return r.figure(w.workload, system, w.metric).times(w.unit.factor)
}

// contest sets one system against another.
type contest struct{ title, ours, theirs string }

var (
	bothSynced    = contest{"Lead on Kafka, synced", KlammSynced, KafkaSynced}
	bothDefaults  = contest{"Lead on Kafka, not synced", KlammSynced, Kafka}
	neitherSynced = contest{"Klamm's lead on Kafka", Klamm, Kafka}
)

// advantage is how many times better the one did than the other.
func (r *Results) advantage(w row, c contest) figure {
	if w.unit.higherIsBetter {
		return r.of(w, c.ours).over(r.of(w, c.theirs))
	}
	return r.of(w, c.theirs).over(r.of(w, c.ours))
}
