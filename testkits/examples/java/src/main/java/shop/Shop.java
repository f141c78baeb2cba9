package shop;

import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.KafkaAdmin;

/** An application that ships orders, and books payments exactly once. */
@SpringBootApplication
public class Shop {
    @Bean
    KafkaAdmin.NewTopics topics() {
        return new KafkaAdmin.NewTopics(
                TopicBuilder.name("orders").partitions(3).build(),
                TopicBuilder.name("shipments").partitions(3).build(),
                TopicBuilder.name("payments").partitions(3).build(),
                TopicBuilder.name("ledger").partitions(3).build());
    }
}
