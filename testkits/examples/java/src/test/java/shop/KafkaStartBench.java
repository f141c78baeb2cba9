package shop;

import org.junit.jupiter.api.Test;
import org.springframework.kafka.test.EmbeddedKafkaKraftBroker;

class KafkaStartBench {
    @Test
    void start() {
        long began = System.nanoTime();
        var broker = new EmbeddedKafkaKraftBroker(1, 2, "orders");
        broker.afterPropertiesSet();
        TimedShopSuite.report("KafkaStartBench", "broker ready", System.nanoTime() - began);
        broker.destroy();
    }
}
