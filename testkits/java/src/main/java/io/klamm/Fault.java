package io.klamm;

import com.eclipsesource.json.Json;
import com.eclipsesource.json.JsonObject;
import com.eclipsesource.json.JsonValue;
import java.time.Duration;

/**
 * Says what to do to which of the clients' requests, and how often. A request must match everything that is given.
 * It is immutable.
 *
 * <pre>{@code Fault.loseReply().api("Produce").topic("orders").times(1)}</pre>
 */
public final class Fault {
    private final JsonObject fields;

    private Fault(JsonObject fields) {
        this.fields = fields;
    }

    /** Answers with an error such as "NOT_ENOUGH_REPLICAS", or its number. */
    public static Fault error(String error) {
        return of("error").with("error", Json.value(error));
    }

    /** Holds the request back. */
    public static Fault delay(Duration delay) {
        return of("delay").with("delay_ms", Json.value(Math.max(delay.toMillis(), 1)));
    }

    /** Closes the connection without applying the request. */
    public static Fault disconnect() {
        return of("disconnect");
    }

    /** Applies the request, and closes the connection instead of answering. */
    public static Fault loseReply() {
        return of("lose_reply");
    }

    /** Takes a name such as "Produce", or its number. */
    public Fault api(String api) {
        return with("api", Json.value(api));
    }

    public Fault topic(String topic) {
        return with("topic", Json.value(topic));
    }

    public Fault partition(int partition) {
        return with("partition", Json.value(partition));
    }

    public Fault group(String group) {
        return with("group", Json.value(group));
    }

    public Fault clientId(String clientId) {
        return with("client_id", Json.value(clientId));
    }

    /** Hits only the requests that this broker receives. */
    public Fault broker(int id) {
        return with("broker", Json.value(id));
    }

    /** Ends the rule after that many requests. Without it, there is no limit. */
    public Fault times(int times) {
        return with("times", Json.value(times));
    }

    /** Gives the chance that a matching request is hit. */
    public Fault probability(double probability) {
        return with("probability", Json.value(probability));
    }

    @Override
    public String toString() {
        return fields.toString();
    }

    JsonObject fields() {
        return fields;
    }

    private static Fault of(String action) {
        return new Fault(Json.object().set("action", action));
    }

    private Fault with(String name, JsonValue value) {
        return new Fault(new JsonObject(fields).set(name, value));
    }
}
