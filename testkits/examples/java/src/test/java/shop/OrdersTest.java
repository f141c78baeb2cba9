package shop;

import static org.assertj.core.api.Assertions.assertThat;

import io.klamm.Fault;
import io.klamm.Klamm;
import io.klamm.Rule;
import io.klamm.junit.KlammExtension;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Plain JUnit and Kafka's own clients, without Spring. */
class OrdersTest {
    @RegisterExtension
    final KlammExtension cluster = new KlammExtension(Klamm.builder().brokers(3).topics("orders:1:3"));

    @Test
    @Timeout(120)
    void noOrderIsLostOrDoubled(Klamm klamm) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", klamm.bootstrapServers(),
                "group.id", "billing", "auto.offset.reset", "earliest");
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>("orders", "first")).get();

            try (Rule rule = klamm.inject(Fault.loseReply().api("Produce").topic("orders").times(1))) {
                producer.send(new ProducerRecord<>("orders", "retried")).get();
                assertThat(rule.fired()).isEqualTo(1);
            }

            int oldLeader = klamm.leader("orders", 0);
            klamm.crash(oldLeader);
            producer.send(new ProducerRecord<>("orders", "after the crash")).get();
            assertThat(klamm.leader("orders", 0)).isNotEqualTo(oldLeader);
            klamm.restart(oldLeader);
        }
        klamm.awaitRecords("orders", 3);

        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of("orders"));
            List<String> values = new ArrayList<>();
            while (values.size() < 3) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> values.add(record.value()));
            }
            assertThat(values).containsExactly("first", "retried", "after the crash");

            klamm.awaitStable("billing", 1);
            consumer.commitSync();
            klamm.awaitCaughtUp("billing");
        }
    }
}
