package shop;

import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.transaction.KafkaTransactionManager;

/** Transactional producers and listeners beside the default ones, since retry topics need ones without. */
@Configuration(proxyBeanMethods = false)
class Transactions {
    @Bean(defaultCandidate = false)
    DefaultKafkaProducerFactory<String, String> transactionalProducers(ProducerFactory<?, ?> plain) {
        var producers = new DefaultKafkaProducerFactory<String, String>(plain.getConfigurationProperties());
        producers.setTransactionIdPrefix("bookkeeping-");
        return producers;
    }

    @Bean
    ConcurrentKafkaListenerContainerFactory<Object, Object> transactional(ConsumerFactory<Object, Object> consumers,
            @Qualifier("transactionalProducers") ProducerFactory<String, String> producers) {
        var factory = new ConcurrentKafkaListenerContainerFactory<Object, Object>();
        factory.setConsumerFactory(consumers);
        factory.getContainerProperties().setKafkaAwareTransactionManager(new KafkaTransactionManager<>(producers));
        return factory;
    }
}
