package shop;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.stereotype.Component;

/** Books each payment in the transaction that commits its offset. */
@Component
class Bookkeeping {
    private final KafkaTemplate<String, String> template;
    private final Set<String> declinedOnce = ConcurrentHashMap.newKeySet();

    Bookkeeping(@Qualifier("transactionalProducers") ProducerFactory<String, String> producers) {
        template = new KafkaTemplate<>(producers);
    }

    @KafkaListener(id = "bookkeeping", topics = "payments", containerFactory = "transactional")
    void book(String payment) {
        template.send("ledger", payment, "booked " + payment).join();
        if (payment.startsWith("declined") && declinedOnce.add(payment)) {
            throw new IllegalStateException("the bank has declined " + payment);
        }
    }
}
