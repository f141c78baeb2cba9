package shop;

import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.stereotype.Component;

/** Ships each order. A failed one goes through two retry topics, and then to orders-dlt. */
@Component
class Shipping {
    private final KafkaTemplate<String, String> template;

    Shipping(KafkaTemplate<String, String> template) {
        this.template = template;
    }

    @RetryableTopic(attempts = "3", backOff = @BackOff(delay = 100, multiplier = 2), numPartitions = "3")
    @KafkaListener(id = "shipping", topics = "orders")
    void ship(String order, @Header(KafkaHeaders.RECEIVED_TOPIC) String topic) {
        if (order.startsWith("broken") || order.startsWith("late") && topic.equals("orders")) {
            throw new IllegalStateException("cannot ship " + order);
        }
        template.send("shipments", order + " from " + topic).join();
    }
}
