package io.klamm.spring;

import java.util.List;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.TestContextAnnotationUtils;

/** Spring loads this for every test, so it must not need spring-kafka-test. */
final class EmbeddedKlammContextCustomizerFactory implements ContextCustomizerFactory {
    @Override
    public ContextCustomizer createContextCustomizer(Class<?> test, List<ContextConfigurationAttributes> attributes) {
        EmbeddedKlamm wanted = TestContextAnnotationUtils.findMergedAnnotation(test, EmbeddedKlamm.class);
        return wanted == null ? null : new EmbeddedKlammContextCustomizer(wanted);
    }
}
