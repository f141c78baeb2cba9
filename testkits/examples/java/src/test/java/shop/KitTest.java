package shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.klamm.Fault;
import io.klamm.Klamm;
import io.klamm.junit.KlammExtension;
import io.klamm.spring.EmbeddedKlamm;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.springframework.kafka.test.EmbeddedKafkaBroker;
import org.springframework.kafka.test.utils.KafkaTestUtils;

/** The rest of the kit, call by call. */
class KitTest {
    @Test
    void brokersAndLeaders() {
        try (Klamm klamm = Klamm.builder().brokers(3).topics("orders").setting("num.partitions", 2).start()) {
            klamm.moveLeader("orders", 1, 2);
            assertThat(klamm.leader("orders", 1)).isEqualTo(2);
            assertThat(klamm.moveLeader("orders", 1)).isNotEqualTo(2);
            klamm.isolate(3);
            assertThat(klamm.brokers()).map(Klamm.Broker::isIsolated).containsExactly(false, false, true);
            klamm.heal();
            klamm.stopBrokers(2);
            assertThat(klamm.brokers()).map(Klamm.Broker::isRunning).containsExactly(true, false, true);
            klamm.reset();
            assertThat(klamm.brokers()).allMatch(Klamm.Broker::isRunning);
        }
    }

    @Test
    void rulesAndRefusals() {
        try (Klamm klamm = Klamm.builder().topics("orders").flags("--user=alice:secret").start()) {
            klamm.inject(Fault.error("NOT_ENOUGH_REPLICAS").api("Produce").topic("orders").partition(0));
            klamm.inject(Fault.delay(Duration.ofMillis(200)).clientId("billing").probability(0.5));
            klamm.inject(Fault.disconnect().broker(1).group("billing")).close();
            assertThat(klamm.rules()).hasSize(2);
            klamm.removeRules();
            assertThat(klamm.rules()).isEmpty();
            klamm.pretend("2.8");
            klamm.pretend(null);
            assertThatThrownBy(() -> klamm.pretend("ancient")).hasMessageContaining("ancient");
            assertThatThrownBy(() -> klamm.rebalance("nobody")).hasMessageContaining("no group");
            assertThatThrownBy(() -> klamm.awaitRecords("orders", 1, Duration.ofMillis(50)))
                    .hasMessageContaining("has 0 of 1 records");
        }
        assertThatThrownBy(Klamm.builder().topics("orders:many")::start).hasMessageContaining("not a partition count");
        assertThatThrownBy(Klamm.builder().restore(Path.of("pom.xml"))::start).hasMessageContaining("klamm backup");
    }

    @Nested
    @ExtendWith(KlammExtension.class)
    class SharedByAClass {
        static String bootstrapServers;

        @BeforeAll
        static void connect(Klamm klamm) {
            bootstrapServers = klamm.bootstrapServers();
        }

        @RepeatedTest(2)
        void itIsClearedAfterEachTest(Klamm klamm) {
            assertThat(klamm.bootstrapServers()).isEqualTo(bootstrapServers);
            assertThat(klamm.rules()).isEmpty();
            klamm.inject(Fault.disconnect());
        }
    }

    @Nested
    @EmbeddedKlamm(topics = "${topic:orders}", brokerProperties = "auto.create.topics.enable=false", adminTimeout = 60)
    class WithoutAContext {
        @Test
        void springsHelpersWork(EmbeddedKafkaBroker broker) {
            assertThat(System.getProperty("klamm.registry.url")).startsWith("http://");
            broker.addTopics("audit");
            assertThat(broker.addTopicsWithResults("audit").get("audit")).hasMessageContaining("already exists");
            assertThat(broker.getTopics()).containsExactlyInAnyOrder("orders", "audit");
            Map<String, Object> settings = Map.of(
                    "bootstrap.servers", System.getProperty("spring.embedded.kafka.brokers"), "group.id", "audit");
            try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
                    var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                producer.send(new ProducerRecord<>("audit", "before"));
                producer.flush();
                broker.consumeFromAnEmbeddedTopic(consumer, true, "audit");
                producer.send(new ProducerRecord<>("audit", "after"));
                assertThat(KafkaTestUtils.getSingleRecord(consumer, "audit").value()).isEqualTo("after");
                assertThat(consumer.assignment()).hasSize(2);
            }
        }
    }

    @Test
    void theLogIsShownOnlyForAFailure() {
        PrintStream original = System.err;
        var shown = new ByteArrayOutputStream();
        System.setErr(new PrintStream(shown));
        try {
            LauncherFactory.create().execute(LauncherDiscoveryRequestBuilder.request()
                    .selectors(DiscoverySelectors.selectClass(FailsOnPurpose.class)).build());
        } finally {
            System.setErr(original);
        }
        assertThat(shown.toString()).contains("crashing on request").doesNotContain("stopping on request");
    }

    @ExtendWith(KlammExtension.class)
    static class FailsOnPurpose {
        @Test
        void passes(Klamm klamm) {
            klamm.stopBrokers();
        }

        @Test
        void fails(Klamm klamm) {
            klamm.crash();
            throw new AssertionError("on purpose");
        }
    }
}
