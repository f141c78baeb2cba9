/// <reference lib="esnext.disposable" />

/** Starts a cluster on free ports, and resolves once it serves clients. */
export function start(options?: Options): Promise<Klamm>;

/** Klamm could not do as asked, or a wait ran out of time. */
export class KlammError extends Error {}

export interface Options {
  /** How many brokers to run. The default is 1. */
  brokers?: number;
  /** Each as NAME[:PARTITIONS[:REPLICAS]]. */
  topics?: readonly string[];
  /** Broker settings, by Kafka's names. */
  settings?: Readonly<Record<string, string | number | boolean>>;
  /** The path of a seed file. */
  seed?: string;
  /** The path of a file of `klamm backup` to start from. */
  restore?: string;
  /** Further flags of `klamm serve`. */
  flags?: readonly string[];
}

/** A running cluster. It goes with this process, if it has not been stopped before. */
export interface Klamm extends Failures, AsyncDisposable {
  /** The brokers' addresses, with commas between them. */
  readonly bootstrapServers: string;
  /** The same as a list, which KafkaJS takes. */
  readonly brokers: string[];
  /** The URL of the schema registry. It is empty if that is off. */
  readonly registryUrl: string;
  /** Stops the cluster and deletes its data. Rejects if a broker had failed. */
  stop(): Promise<void>;
  /** The end of the brokers' log since the last reset or clear. */
  log(): Promise<string>;
}

/** Brokers are numbered from 1. A method that takes ids acts on all brokers if given none. */
export interface Failures {
  /** All that has been staged. */
  status(): Promise<Status>;
  /** Answers matching requests with an error such as 'NOT_ENOUGH_REPLICAS'. */
  fail(error: string | number, match?: Match): Promise<Rule>;
  /** Holds matching requests back. */
  delay(ms: number, match?: Match): Promise<Rule>;
  /** Closes the connection of a matching request without applying it. */
  disconnect(match?: Match): Promise<Rule>;
  /** Applies a matching request, and closes its connection instead of answering. */
  loseReply(match?: Match): Promise<Rule>;
  /** Ends every rule. */
  removeRules(): Promise<void>;
  /** Shuts brokers down cleanly. */
  stopBrokers(...ids: number[]): Promise<void>;
  /** Stops brokers as kill -9 would. */
  crash(...ids: number[]): Promise<void>;
  /** Starts stopped brokers on their ports with their data. */
  restart(...ids: number[]): Promise<void>;
  /** Cuts brokers off from the others, but not from clients. */
  isolate(...ids: number[]): Promise<void>;
  /** Undoes isolate. */
  heal(...ids: number[]): Promise<void>;
  /** The broker that leads a partition. If that one is down, it waits for the next. */
  leader(topic: string, partition: number): Promise<number>;
  /** Makes a broker the leader, by default any other, and says which. */
  moveLeader(topic: string, partition: number, to?: number): Promise<number>;
  /** Begins a rebalance, which members learn of at their next heartbeat. */
  rebalance(group: string): Promise<void>;
  /** Offers clients only what a release such as '2.8' does. Null ends that. */
  pretend(kafkaVersion: string | null): Promise<void>;
  /** Ends every fault, and goes back to the topics of the start. Close all clients first. */
  reset(): Promise<void>;
  /** Ends every fault, and deletes all records and committed offsets. Clients may stay open. */
  clear(): Promise<void>;
  /** Waits until a read_committed consumer would get at least count records. */
  awaitRecords(topic: string, count: number, options?: Patience): Promise<void>;
  /** Waits until a group has finished rebalancing, with exactly that many members if given. */
  awaitStable(group: string, options?: Patience & { members?: number }): Promise<void>;
  /** Waits until a group has committed its way past every record of its topics. */
  awaitCaughtUp(group: string, options?: Patience): Promise<void>;
}

export interface Patience {
  /** The default is 30,000. */
  timeoutMs?: number;
}

/** Which requests a rule hits, and how often. A request must match every field that is given. */
export interface Match {
  /** A name such as 'Produce', or its number. */
  api?: string | number;
  topic?: string;
  partition?: number;
  group?: string;
  clientId?: string;
  broker?: number;
  /** How many requests are hit. Without it, there is no limit. */
  times?: number;
  /** The chance that a matching request is hit. */
  probability?: number;
}

/** A fault in force. */
export interface Rule extends AsyncDisposable {
  /** How many requests the rule has hit. */
  fired(): Promise<number>;
  /** Ends the rule, and lets the requests that it is delaying go on. */
  remove(): Promise<void>;
}

export interface Status {
  /** The active rules. */
  rules: { id: number; action: 'error' | 'delay' | 'disconnect' | 'lose_reply'; fired: number }[];
  brokers: { id: number; address: string; running: boolean; isolated: boolean }[];
  /** The release that is pretended, if any. */
  kafkaVersion?: string;
}
