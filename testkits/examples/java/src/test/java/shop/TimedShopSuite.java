package shop;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;

/** Times the suite from before its context starts. `make testkits-bench` runs each subclass in a new JVM. */
abstract class TimedShopSuite extends ShopSuite {
    private static long beganNanos;
    private static String brokerName;

    @BeforeAll
    static void begin() {
        beganNanos = System.nanoTime();
    }

    @BeforeEach
    void sendTheFirstRecord() {
        if (brokerName == null) {
            template.send("shipments", "first").join();
            brokerName = getClass().getSimpleName();
            report(brokerName, "first record", System.nanoTime() - beganNanos);
            empty();
        }
    }

    @AfterAll
    static void end() {
        report(brokerName, "whole suite", System.nanoTime() - beganNanos);
    }

    /** Deletes all records. */
    abstract void empty();

    static void report(String who, String what, long nanos) {
        System.out.printf("timing: %-16s %-16s %9.1f ms%n", who, what, nanos / 1e6);
    }
}
