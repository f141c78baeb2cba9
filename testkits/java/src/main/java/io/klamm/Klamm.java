package io.klamm;

import com.eclipsesource.json.Json;
import com.eclipsesource.json.JsonObject;
import com.eclipsesource.json.JsonValue;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * A running cluster on free ports. It is safe for concurrent use, and throws {@link KlammException} if it cannot do
 * as asked. Brokers are numbered from 1, and a method that takes ids acts on all brokers if given none.
 *
 * <pre>{@code try (Klamm klamm = Klamm.builder().brokers(3).topics("orders:6").start()) { ... }}</pre>
 */
public final class Klamm implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofSeconds(30);

    private final Testbed testbed;

    private Klamm(Testbed testbed) {
        this.testbed = testbed;
    }

    public static Builder builder() {
        return new Builder();
    }

    /** Says what cluster to start. It may start any number of them. */
    public static final class Builder {
        private final List<String> flags = new ArrayList<>();

        private Builder() {
        }

        public Builder brokers(int count) {
            return flags("--brokers=" + count);
        }

        /** Takes each as NAME[:PARTITIONS[:REPLICAS]]. */
        public Builder topics(String... topics) {
            for (String topic : topics) {
                flags("--topic=" + topic);
            }
            return this;
        }

        /** Gives a broker setting, by Kafka's name. */
        public Builder setting(String name, Object value) {
            return flags("--override=" + name + "=" + value);
        }

        public Builder seed(Path file) {
            return flags("--seed=" + file);
        }

        /** Starts from a file of {@code klamm backup}. */
        public Builder restore(Path file) {
            return flags("--restore=" + file);
        }

        /** Adds any flags of {@code klamm serve}. */
        public Builder flags(String... more) {
            flags.addAll(List.of(more));
            return this;
        }

        /** Returns once the cluster serves clients. */
        public Klamm start() {
            return new Klamm(new Testbed(flags));
        }
    }

    /** How a broker stands. */
    public record Broker(int id, String address, boolean isRunning, boolean isIsolated) {
    }

    /** Returns the brokers' addresses, with commas between them. */
    public String bootstrapServers() {
        return testbed.ready().get("addresses").asArray().values().stream()
                .map(JsonValue::asString).collect(Collectors.joining(","));
    }

    /** Returns the URL of the schema registry. */
    public String registryUrl() {
        JsonValue url = testbed.ready().get("registry");
        if (url == null) {
            throw new KlammException("the schema registry is off");
        }
        return url.asString();
    }

    /** Returns the end of the brokers' log since the last reset or clear. */
    public String log() {
        return testbed.call("GET", "log", null).get("text").asString();
    }

    public List<Broker> brokers() {
        return testbed.call("GET", "faults", null).get("brokers").asArray().values().stream()
                .map(JsonValue::asObject)
                .map(b -> new Broker(b.get("id").asInt(), b.get("address").asString(),
                        b.get("running").asBoolean(), b.get("isolated").asBoolean()))
                .toList();
    }

    /** Puts a fault in force for the requests that arrive from now on. */
    public Rule inject(Fault fault) {
        return new Rule(testbed, testbed.post("faults", fault.fields()).get("id").asLong());
    }

    /** Returns the rules that are neither spent nor ended. */
    public List<Rule> rules() {
        JsonValue rules = testbed.call("GET", "faults", null).get("rules");
        return rules.asArray().values().stream().map(r -> new Rule(testbed, r.asObject().get("id").asLong())).toList();
    }

    /** Ends every rule. */
    public void removeRules() {
        testbed.call("DELETE", "faults", null);
    }

    /** Shuts brokers down cleanly. */
    public void stopBrokers(int... ids) {
        onBrokers("stop", ids);
    }

    /** Stops brokers as kill -9 would. */
    public void crash(int... ids) {
        onBrokers("crash", ids);
    }

    /** Starts stopped brokers on their ports with their data. */
    public void restart(int... ids) {
        onBrokers("restart", ids);
    }

    /** Cuts brokers off from the others, but not from clients. */
    public void isolate(int... ids) {
        onBrokers("isolate", ids);
    }

    /** Undoes {@link #isolate}. */
    public void heal(int... ids) {
        onBrokers("heal", ids);
    }

    /** Returns the broker that leads a partition. If that one is down, it waits for the next. */
    public int leader(String topic, int partition) {
        String path = "leaders/" + URLEncoder.encode(topic, StandardCharsets.UTF_8) + "/" + partition;
        return testbed.call("GET", path, null).get("broker").asInt();
    }

    /** Makes any other broker the leader, and returns which. */
    public int moveLeader(String topic, int partition) {
        JsonObject move = Json.object().set("topic", topic).set("partition", partition);
        return testbed.post("move-leader", move).get("broker").asInt();
    }

    public void moveLeader(String topic, int partition, int to) {
        testbed.post("move-leader", Json.object().set("topic", topic).set("partition", partition).set("broker", to));
    }

    /** Begins a rebalance, which members learn of at their next heartbeat. */
    public void rebalance(String group) {
        testbed.post("rebalance", Json.object().set("group", group));
    }

    /** Offers clients only what a release such as "2.8" does. Null ends that. */
    public void pretend(String kafkaVersion) {
        testbed.post("pretend", Json.object().set("kafka_version", kafkaVersion));
    }

    /** Ends every fault, and goes back to the topics of the start. Close all clients first. */
    public void reset() {
        testbed.post("reset", Json.object());
    }

    /** Ends every fault, and deletes all records and committed offsets. Clients may stay open. */
    public void clear() {
        testbed.post("clear", Json.object());
    }

    /** Waits, for up to 30 seconds, until a read_committed consumer would get at least that many records. */
    public void awaitRecords(String topic, long count) {
        awaitRecords(topic, count, PATIENCE);
    }

    public void awaitRecords(String topic, long count, Duration timeout) {
        await("records", Json.object().set("topic", topic).set("count", count), timeout);
    }

    /** Waits, for up to 30 seconds, until a group has rebalanced with exactly that many members. Zero means any. */
    public void awaitStable(String group, int members) {
        awaitStable(group, members, PATIENCE);
    }

    public void awaitStable(String group, int members, Duration timeout) {
        await("stable", Json.object().set("group", group).set("members", members), timeout);
    }

    /** Waits, for up to 30 seconds, until a group has committed its way past every record of its topics. */
    public void awaitCaughtUp(String group) {
        awaitCaughtUp(group, PATIENCE);
    }

    public void awaitCaughtUp(String group, Duration timeout) {
        await("caught-up", Json.object().set("group", group), timeout);
    }

    /** Stops the cluster and deletes its data. It throws if a broker had failed. */
    @Override
    public void close() {
        testbed.close();
    }

    private void await(String condition, JsonObject body, Duration timeout) {
        testbed.post("await/" + condition, body.set("timeout_ms", Math.max(timeout.toMillis(), 1)));
    }

    private void onBrokers(String verb, int... ids) {
        testbed.post("brokers/" + verb, Json.object().set("ids", Json.array(ids)).set("all", ids.length == 0));
    }
}
