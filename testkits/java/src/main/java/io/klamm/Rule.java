package io.klamm;

/** A {@link Fault} that has been put in force. */
public final class Rule implements AutoCloseable {
    private final Testbed testbed;
    private final String path;

    Rule(Testbed testbed, long id) {
        this.testbed = testbed;
        this.path = "faults/" + id;
    }

    /** Returns how many requests the rule has hit. */
    public long fired() {
        return testbed.call("GET", path, null).get("fired").asLong();
    }

    /** Ends the rule, and lets the requests that it is delaying go on. */
    @Override
    public void close() {
        testbed.call("DELETE", path, null);
    }
}
