package config

// unusedSettings lists the broker settings of Kafka that have no definition
// here. When a setting gets one, take it off this list.
var unusedSettings = []unused{
	{treatment: refused, reason: "Klamm cannot load Java classes", secret: true, names: []string{
		"sasl.client.callback.handler.class", "sasl.login.class",
		"security.providers", "ssl.engine.factory.class", "ssl.provider",
	}},
	{treatment: warned, reason: "Klamm has no Kerberos", alterable: true, secret: true, names: []string{
		"sasl.kerberos.kinit.cmd", "sasl.kerberos.min.time.before.relogin", "sasl.kerberos.principal.to.local.rules",
		"sasl.kerberos.service.name", "sasl.kerberos.ticket.renew.jitter", "sasl.kerberos.ticket.renew.window.factor",
	}},
	{treatment: warned, reason: "a node gets its own token by a client id and a secret", secret: true, names: []string{
		"sasl.oauthbearer.assertion.algorithm",
		"sasl.oauthbearer.assertion.claim.aud", "sasl.oauthbearer.assertion.claim.exp.seconds",
		"sasl.oauthbearer.assertion.claim.iss", "sasl.oauthbearer.assertion.claim.jti.include",
		"sasl.oauthbearer.assertion.claim.nbf.seconds", "sasl.oauthbearer.assertion.claim.sub",
		"sasl.oauthbearer.assertion.file", "sasl.oauthbearer.assertion.private.key.file",
		"sasl.oauthbearer.assertion.private.key.passphrase", "sasl.oauthbearer.assertion.template.file",
	}},
	{treatment: noticed, reason: "a node gets a token when it needs one, and no ACL looks at a scope", names: []string{
		"sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms",
		"sasl.login.retry.backoff.max.ms", "sasl.login.retry.backoff.ms", "sasl.oauthbearer.scope.claim.name",
	}},
	{treatment: noticed, reason: "a node gets a token when it needs one, and no ACL looks at a scope", alterable: true, names: []string{
		"sasl.login.refresh.buffer.seconds", "sasl.login.refresh.min.period.seconds",
		"sasl.login.refresh.window.factor", "sasl.login.refresh.window.jitter",
	}},
	{treatment: noticed, reason: "Klamm uses Go's TLS, and has its own limit on login messages", names: []string{
		"sasl.server.max.receive.size", "ssl.allow.dn.changes", "ssl.allow.san.changes",
	}},
	{treatment: noticed, reason: "Klamm uses Go's TLS, and has its own limit on login messages", alterable: true, names: []string{
		"ssl.keymanager.algorithm", "ssl.protocol", "ssl.secure.random.implementation", "ssl.trustmanager.algorithm",
	}},
	{treatment: refused, reason: "Klamm cannot load Java classes", harmless: "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder", alterable: true, names: []string{
		"principal.builder.class",
	}},
	{treatment: refused, reason: "Klamm cannot load Java classes", names: []string{
		"alter.config.policy.class.name", "client.quota.callback.class", "create.topic.policy.class.name",
	}},
	{treatment: refused, reason: "Klamm has no tiered storage", harmless: "false", names: []string{
		"remote.log.storage.system.enable",
	}},
	{treatment: warned, reason: "Klamm has no two-phase commit", harmless: "false", names: []string{
		"transaction.two.phase.commit.enable",
	}},
	{treatment: warned, reason: "Klamm cannot load Java classes", names: []string{
		"kafka.metrics.reporters",
	}},
	{treatment: warned, reason: "Klamm cannot load Java classes", alterable: true, names: []string{
		"metric.reporters",
	}},
	{treatment: noticed, reason: "Klamm has no tiered storage", names: []string{
		"remote.log.index.file.cache.ttl.ms", "remote.log.manager.copy.quota.window.num",
		"remote.log.manager.copy.quota.window.size.seconds", "remote.log.manager.fetch.quota.window.num",
		"remote.log.manager.fetch.quota.window.size.seconds", "remote.log.manager.task.interval.ms",
		"remote.log.manager.task.retry.backoff.max.ms", "remote.log.manager.task.retry.backoff.ms",
		"remote.log.manager.task.retry.jitter", "remote.log.manager.thread.pool.size",
		"remote.log.metadata.custom.metadata.max.bytes", "remote.log.metadata.manager.class.name",
		"remote.log.metadata.manager.class.path", "remote.log.metadata.manager.impl.prefix",
		"remote.log.metadata.manager.listener.name",
		"remote.log.reader.max.pending.tasks", "remote.log.storage.manager.class.name",
		"remote.log.storage.manager.class.path", "remote.log.storage.manager.impl.prefix",
	}},
	{treatment: noticed, reason: "Klamm has no tiered storage", alterable: true, names: []string{
		"follower.fetch.last.tiered.offset.enable",
		"remote.fetch.max.wait.ms", "remote.list.offsets.request.timeout.ms",
		"remote.log.index.file.cache.total.size.bytes", "remote.log.manager.copier.thread.pool.size",
		"remote.log.manager.copy.max.bytes.per.second", "remote.log.manager.expiration.thread.pool.size",
		"remote.log.manager.fetch.max.bytes.per.second",
		"remote.log.manager.follower.thread.pool.size", "remote.log.reader.threads",
	}},
	{treatment: noticed, reason: "the sticky assignor makes no warm-up tasks, as in Kafka 4.4", names: []string{
		"group.streams.max.warmup.replicas", "group.streams.num.warmup.replicas",
	}},
	{treatment: noticed, reason: "the dead-letter queue is built in", names: []string{
		"group.share.dlq.manager.class.name",
	}},
	{treatment: warned, reason: "share groups have only the simple assignor", harmless: "simple", names: []string{
		"group.share.assignors",
	}},
	{treatment: warned, reason: "share groups are always available", harmless: "true", names: []string{
		"group.share.enable",
	}},
	{treatment: noticed, reason: "the share coordinator stores whole states in a compacted topic, and retries by itself", names: []string{
		"group.share.initialize.retry.interval.ms", "group.share.persister.class.name",
		"share.coordinator.cold.partition.snapshot.interval.ms",
		"share.coordinator.snapshot.update.records.per.snapshot",
		"share.coordinator.state.topic.compression.codec", "share.coordinator.state.topic.prune.interval.ms",
	}},
	{treatment: noticed, reason: "share groups are assigned as their heartbeats arrive", alterable: true, names: []string{
		"group.share.assignor.offload.enable",
	}},
	{treatment: noticed, reason: "Klamm always serves every group protocol that it has", names: []string{
		"group.coordinator.rebalance.protocols",
	}},
	{treatment: noticed, reason: "Klamm computes an assignment within the heartbeat that needs it", alterable: true, names: []string{
		"group.consumer.assignor.offload.enable", "group.streams.assignor.offload.enable",
	}},
	{treatment: noticed, reason: "Klamm acts on a transaction's timeout or markers at once, without polling", names: []string{
		"add.partitions.to.txn.retry.backoff.max.ms", "add.partitions.to.txn.retry.backoff.ms",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms",
	}},
	{treatment: noticed, reason: "Klamm moves one replica at a time between two disks, at a steady rate", names: []string{
		"alter.log.dirs.replication.quota.window.num", "alter.log.dirs.replication.quota.window.size.seconds",
		"num.replica.alter.log.dirs.threads",
	}},
	{treatment: noticed, reason: "Kafka 4 has dropped it too", names: []string{
		"broker.id.generation.enable", "inter.broker.protocol.version", "leader.imbalance.per.broker.percentage",
		"log.message.downconversion.enable",
		"log.message.format.version", "offsets.commit.required.acks", "reserved.broker.max.id",
	}},
	{treatment: noticed, reason: "it tunes Kafka's own measurements", names: []string{
		"controller.performance.always.log.threshold.ms",
		"controller.performance.sample.period.ms", "kafka.metrics.polling.interval.secs", "metrics.num.samples",
		"metrics.recording.level", "metrics.sample.window.ms", "quota.window.num", "quota.window.size.seconds",
		"replication.quota.window.num", "replication.quota.window.size.seconds",
	}},
	{treatment: noticed, reason: "it tunes Kafka's own Raft, which Klamm does not use", names: []string{
		"controller.quorum.append.linger.ms",
		"controller.quorum.election.backoff.max.ms", "controller.quorum.fetch.max.bytes",
		"controller.quorum.fetch.snapshot.max.bytes",
		"controller.quorum.election.timeout.ms", "controller.quorum.request.timeout.ms",
		"controller.quorum.retry.backoff.ms", "controller.socket.timeout.ms", "internal.metadata.delete.delay.millis",
		"internal.metadata.log.segment.bytes", "internal.metadata.max.batch.size.in.bytes",
		"metadata.log.max.record.bytes.between.snapshots",
		"metadata.log.max.snapshot.interval.ms", "metadata.log.segment.bytes",
		"metadata.log.segment.ms",
		"metadata.max.idle.interval.ms", "metadata.max.retention.bytes", "metadata.max.retention.ms",
	}},
	{treatment: noticed, reason: "it tunes threads, buffers or timers that Klamm manages itself", names: []string{
		"connection.failed.authentication.delay.ms",
		"delete.records.purgatory.purge.interval.requests", "early.start.listeners",
		"fetch.purgatory.purge.interval.requests",
		"group.coordinator.append.linger.ms", "group.coordinator.background.threads",
		"group.coordinator.threads", "log.dir.failure.timeout.ms", "log.flush.start.offset.checkpoint.interval.ms",
		"log.initial.task.delay.ms", "offsets.load.buffer.size", "offsets.topic.compression.codec",
		"producer.purgatory.purge.interval.requests",
		"queued.max.requests", "replica.high.watermark.checkpoint.interval.ms",
		"replica.socket.receive.buffer.bytes", "request.timeout.ms", "server.max.startup.time.ms",
		"share.coordinator.append.linger.ms", "share.coordinator.load.buffer.size", "share.coordinator.threads",
		"share.fetch.purgatory.purge.interval.requests", "socket.connection.setup.timeout.max.ms",
		"socket.connection.setup.timeout.ms", "socket.listen.backlog.size", "socket.receive.buffer.bytes",
		"socket.send.buffer.bytes", "transaction.state.log.load.buffer.size", "unclean.leader.election.interval.ms",
		"unstable.api.versions.enable", "unstable.feature.versions.enable",
	}},
	{treatment: noticed, reason: "it tunes threads, buffers or timers that Klamm manages itself", alterable: true, names: []string{
		"background.threads", "group.coordinator.cached.buffer.max.bytes", "log.cleaner.io.buffer.load.factor",
		"log.cleaner.io.buffer.size", "log.cleaner.io.max.bytes.per.second", "log.cleaner.threads", "num.io.threads",
		"num.network.threads", "num.recovery.threads.per.data.dir", "num.replica.fetchers",
		"share.coordinator.cached.buffer.max.bytes",
	}},
}
