package shop;

import io.klamm.spring.EmbeddedKlamm;
import io.klamm.spring.EmbeddedKlammBroker;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;

@EmbeddedKlamm
class KlammSuiteBench extends TimedShopSuite {
    private static final List<Long> CLEAR_NANOS = new ArrayList<>();

    /** Does what clearAfterEach would, under a stopwatch. */
    @AfterEach
    @Override
    void empty() {
        long began = System.nanoTime();
        ((EmbeddedKlammBroker) broker).klamm().clear();
        CLEAR_NANOS.add(System.nanoTime() - began);
    }

    @AfterAll
    static void reportClears() {
        CLEAR_NANOS.sort(null);
        report("KlammSuiteBench", "median clear", CLEAR_NANOS.get(CLEAR_NANOS.size() / 2));
        report("KlammSuiteBench", "slowest clear", CLEAR_NANOS.get(CLEAR_NANOS.size() - 1));
    }
}
