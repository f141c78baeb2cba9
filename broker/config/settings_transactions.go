package config

const areaTransactions = "Transactions"

// The transaction coordinator and its topic.
var (
	TransactionMaxTimeout = define(areaTransactions, intMillis, "transaction.max.timeout.ms", "900000",
		"The longest transaction timeout that a producer may ask for.", atLeast(1))
	TransactionalIDExpiration = define(areaTransactions, intMillis, "transactional.id.expiration.ms", "604800000",
		"How long a transactional id is remembered after its last transaction.", atLeast(1))
	TransactionalIDExpirationCheckInterval = define(areaTransactions, intMillis, "transaction.remove.expired.transaction.cleanup.interval.ms", "3600000",
		"How often expired transactional ids are removed.", atLeast(1))
	TransactionVerificationEnable = define(areaTransactions, boolType, "transaction.partition.verification.enable", "true",
		"Whether a leader asks the coordinator before it takes a transaction's first write under the older protocol. "+
			"Without it, a late write can leave a transaction hanging.", dynamic)
	TransactionTopicPartitions = define(areaTransactions, intType, "transaction.state.log.num.partitions", "50",
		"The partitions that __transaction_state is created with.", atLeast(1))
	TransactionTopicReplicationFactor = define(areaTransactions, shortType, "transaction.state.log.replication.factor", "3",
		"The replicas that __transaction_state is created with. "+
			"If unset, as many as there are registered brokers, up to 3, and it gains replicas as brokers join.",
		atLeast(1))
	TransactionTopicMinISR = define(areaTransactions, intType, "transaction.state.log.min.isr", "2",
		"The min.insync.replicas that __transaction_state is created with, up to its number of replicas.", atLeast(1))
	TransactionTopicSegmentBytes = define(areaTransactions, intType, "transaction.state.log.segment.bytes", "104857600",
		"The segment size that __transaction_state is created with.", atLeast(minSegmentBytes))
)
