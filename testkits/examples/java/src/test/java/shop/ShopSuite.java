package shop;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.RepetitionInfo;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.test.EmbeddedKafkaBroker;

/**
 * Tests that know nothing of Klamm. Each compares all that a topic holds, so its second run passes only if the
 * cluster was emptied in between, and the application's clients have survived that.
 */
@SpringBootTest
abstract class ShopSuite {
    @Autowired
    KafkaTemplate<String, String> template;
    @Autowired
    EmbeddedKafkaBroker broker;

    @RepeatedTest(3)
    void anOrderIsShipped(RepetitionInfo run) {
        String order = send("orders", "tea", run);
        assertThat(contents("shipments")).containsExactly(order + " from orders");
        assertThat(template.partitionsFor("shipments")).hasSize(3);
    }

    @RepeatedTest(3)
    void aLateOrderIsShippedFromARetryTopic(RepetitionInfo run) {
        String order = send("orders", "late", run);
        assertThat(contents("shipments")).containsExactly(order + " from orders-retry-100");
    }

    @RepeatedTest(3)
    void aBrokenOrderBecomesADeadLetter(RepetitionInfo run) {
        String order = send("orders", "broken", run);
        assertThat(contents("orders-dlt")).containsExactly(order);
        assertThat(contents("orders-retry-200")).containsExactly(order);
    }

    @RepeatedTest(3)
    void aPaymentIsBooked(RepetitionInfo run) {
        String payment = send("payments", "cash", run);
        assertThat(contents("ledger")).containsExactly("booked " + payment);
    }

    @RepeatedTest(3)
    void aPaymentThatIsRolledBackIsBookedOnce(RepetitionInfo run) {
        String payment = send("payments", "declined", run);
        assertThat(contents("ledger")).containsExactly("booked " + payment);
    }

    private String send(String topic, String kind, RepetitionInfo run) {
        String value = kind + " " + run.getCurrentRepetition();
        template.send(topic, value).join();
        return value;
    }

    /** Returns all the committed records of a topic, once it has any. */
    List<String> contents(String topic) {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker.getBrokersAsString(),
                "isolation.level", "read_committed", "auto.offset.reset", "earliest", "fetch.max.wait.ms", 20);
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            var all = consumer.partitionsFor(topic).stream()
                    .map(p -> new TopicPartition(topic, p.partition())).toList();
            consumer.assign(all);
            List<String> values = new ArrayList<>();
            Instant deadline = Instant.now().plusSeconds(60);
            while (values.isEmpty() || consumer.endOffsets(all).entrySet().stream()
                    .anyMatch(end -> consumer.position(end.getKey()) < end.getValue())) {
                assertThat(Instant.now()).as("the time while waiting for a record in " + topic).isBefore(deadline);
                consumer.poll(Duration.ofMillis(20)).forEach(record -> values.add(record.value()));
            }
            return values;
        }
    }
}
