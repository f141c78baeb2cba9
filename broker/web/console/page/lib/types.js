// The shapes of what the broker sends. Nothing here runs.

/** @typedef {number | string} Int A whole number, as digits if it is too large for a number. -1 is unknown. */

/** @typedef {(params: URLSearchParams, signal: AbortSignal) => Node} View Its work ends with the signal. */

/** @typedef {{read_only: boolean, remote: boolean, schemas: boolean, bootstrap: string[]}} Session */

/**
 * @typedef {{id: number, state: string, rack: string, listeners: string[], leaders: number, replicas: number, bytes: Int}} Broker
 * @typedef {{id: string, brokers: Broker[], topics: number, partitions: number,
 *   partition_states: Record<string, number>, quorum: string, health: Health}} Cluster
 * @typedef {{name: string, severity: string, count: number, summary: string}} Condition
 * @typedef {{status: string, conditions: Condition[], unknown: string[],
 *   quorum: {contact: string, leader: number, voters: number[], in_reach: number[]}}} Health
 * @typedef {{broker: number, time_ms: number, produced_records: Int, produced_bytes: Int, fetched_bytes: Int}} Traffic
 */

/**
 * @typedef {{name: string, internal: boolean, partitions: number, replicas: number, health: string,
 *   affected: number, records: Int, bytes: Int, written: Int}} TopicRow
 * @typedef {{partition: number, leader: number, replicas: number[], isr: number[], start_offset: Int,
 *   stable_offset: Int, end_offset: Int, bytes: Int, adding_replicas: number[], removing_replicas: number[],
 *   health: string}} Partition
 * @typedef {{name: string, value: string, default: boolean}} Setting
 * @typedef {{name: string, internal: boolean, replicas: number, records: Int, bytes: Int, partitions: Partition[],
 *   health: string, settings?: Setting[]}} Topic
 * @typedef {{topic: string, from: number, to: number, partitioner: string, keys: number, moved_keys: number,
 *   moved_share: number, sampled: boolean}} Growth
 */

/**
 * @typedef {{key?: string | null, key_base64?: string, value?: string | null, value_base64?: string}} Pair
 * @typedef {Pair & {topic: string, partition: number, offset: Int, timestamp: Int, headers: Pair[]}} KafkaRecord
 * @typedef {{json: string, id: number, format: string, name: string, problem?: string}} Decoded
 * @typedef {{record: KafkaRecord, key?: Decoded, value?: Decoded, value_bytes: number, whole: boolean}} Preview
 * @typedef {{topic: string, partition: string, from: string, filter: string, where: string}} Query
 * @typedef {{records: Preview[], searched: Int, left: Int, written: Int, notes: string[], cursor: string | null}} RecordPage
 * @typedef {{records: Preview[], skipped: number, passed: Int, left: Int, offline: number[] | null, notes: string[],
 *   cursor: string}} TailUpdate
 */

/**
 * @typedef {{name: string, type: string, state: string, members: number, topics: string[], lag: Int, known_lag: Int}} GroupRow
 * @typedef {{id: string, instance_id: string, client_id: string, host: string, assignment: Record<string, number[]>}} Member
 * @typedef {{topic: string, partition: number, committed: Int, end_offset: Int, lag: Int, member: string}} GroupOffset
 * @typedef {{name: string, type: string, state: string, assignor: string, coordinator: number, lag: Int,
 *   known_lag: Int, members: Member[], offsets: GroupOffset[]}} Group
 * @typedef {{topic: string, partition: number, from: Int, to: Int}} Move
 * @typedef {{moves: Move[], token: string}} Plan
 */

/**
 * @typedef {{id: number, action: string, error?: string, delay_ms?: number, api?: string, topic?: string, partition?: number,
 *   group?: string, client_id?: string, broker?: number, times?: number, probability?: number, fired: number}} Rule
 * @typedef {{enabled: boolean, rules: Rule[], kafka_version?: string,
 *   brokers: {id: number, address: string, running: boolean, isolated: boolean}[]}} Faults
 */

/**
 * @typedef {{kind: string, severity: string, topic?: string, group?: string, summary: string, evidence: string[], remedy: string}} Finding
 * @typedef {{topics: number, groups: number, sampled_records: number, findings: Finding[], skipped: string[],
 *   notes: string[]}} Report
 */

/**
 * @typedef {{name: string, value: string, human: string, source: string, own: boolean, sensitive: boolean, read_only: boolean}} SettingRow
 * @typedef {{broker: number, path: string, replicas: number, bytes: Int, total_bytes: Int, free_bytes: Int, problem: string,
 *   cordoned: boolean, incoming: DiskMove[]}} Disk
 * @typedef {{topic: string, partition: number, from: string, to: string, bytes: Int, copied_bytes: Int}} DiskMove
 * @typedef {{topic: string, partition: number, from: number[], to: number[], bytes: Int, copied_bytes: Int}} Reassignment
 * @typedef {{id: string, state: string, started_ms: Int, timeout_ms: Int, partitions: Record<string, number[]>}} Transaction
 * @typedef {{principal: string, host: string, permission: string, operation: string, resource: string, pattern: string, name: string}} ACL
 * @typedef {{entity: Record<string, string | null>, limits: Record<string, string>}} Quota
 * @typedef {{subject: string, version: number, id: number, format: string, text: string,
 *   references: {name: string, subject: string, version: number}[] | null}} SchemaVersion
 */

export {};
