package shop;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.springframework.kafka.test.context.EmbeddedKafka;

/** Kafka has no reset, so this deletes the records that the tests compare, which is less work than a clear. */
@EmbeddedKafka(brokerProperties = {"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1"})
class KafkaSuiteBench extends TimedShopSuite {
    private static Admin admin;

    @AfterEach
    @Override
    void empty() {
        if (admin == null) {
            admin = Admin.create(Map.of("bootstrap.servers", broker.getBrokersAsString()));
        }
        Map<TopicPartition, RecordsToDelete> all = new HashMap<>();
        for (String topic : List.of("shipments", "ledger", "orders-retry-200", "orders-dlt")) {
            for (int partition = 0; partition < 3; partition++) {
                all.put(new TopicPartition(topic, partition), RecordsToDelete.beforeOffset(-1));
            }
        }
        admin.deleteRecords(all).all().toCompletionStage().toCompletableFuture().join();
    }

    @AfterAll
    static void disconnect() {
        admin.close();
    }
}
