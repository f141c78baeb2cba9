package shop;

import io.klamm.spring.EmbeddedKlammBroker;
import org.junit.jupiter.api.Test;

class KlammStartBench {
    @Test
    void start() {
        long began = System.nanoTime();
        var broker = new EmbeddedKlammBroker(1, 2, "orders");
        broker.afterPropertiesSet();
        TimedShopSuite.report("KlammStartBench", "broker ready", System.nanoTime() - began);
        broker.destroy();
    }
}
