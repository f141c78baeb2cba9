package io.klamm.spring;

import java.util.Map;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.kafka.test.EmbeddedKafkaBroker;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.MergedContextConfiguration;

/** Starts the broker before any bean. Being a record, it lets tests with equal annotations share a context. */
record EmbeddedKlammContextCustomizer(EmbeddedKlamm wanted) implements ContextCustomizer {
    @Override
    public void customizeContext(ConfigurableApplicationContext context, MergedContextConfiguration configuration) {
        EmbeddedKlammBroker broker = EmbeddedKlammBroker.of(wanted, context.getEnvironment());
        broker.afterPropertiesSet();
        // The system properties name the broker that started last, which may be another context's.
        context.getEnvironment().getPropertySources()
                .addFirst(new MapPropertySource("klamm", Map.copyOf(broker.addressProperties())));
        ((BeanDefinitionRegistry) context.getBeanFactory()).registerBeanDefinition(
                EmbeddedKafkaBroker.BEAN_NAME, new RootBeanDefinition(EmbeddedKlammBroker.class, () -> broker));
    }
}
