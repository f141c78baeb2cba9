package io.klamm.spring;

import io.klamm.junit.FailureLog;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.junit.platform.commons.support.AnnotationSupport;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.kafka.test.EmbeddedKafkaBroker;
import org.springframework.test.context.TestContextAnnotationUtils;
import org.springframework.test.context.junit.jupiter.SpringExtension;

/** Shows the log and clears the cluster after a test. If the test has no Spring context, it runs the broker too. */
final class EmbeddedKlammExtension
        implements BeforeAllCallback, BeforeEachCallback, AfterEachCallback, AfterAllCallback, ParameterResolver {
    private static final ExtensionContext.Namespace NAMESPACE = ExtensionContext.Namespace.create(EmbeddedKlamm.class);

    @Override
    public void beforeAll(ExtensionContext context) {
        if (!hasSpringContext(context)) {
            ownBroker(context);
        }
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        EmbeddedKlammBroker broker = hasSpringContext(context)
                ? SpringExtension.getApplicationContext(context)
                        .getBean(EmbeddedKafkaBroker.BEAN_NAME, EmbeddedKlammBroker.class)
                : ownBroker(context);
        context.getStore(NAMESPACE).put(EmbeddedKafkaBroker.class, broker);
    }

    @Override
    public void afterEach(ExtensionContext context) {
        var broker = context.getStore(NAMESPACE).get(EmbeddedKafkaBroker.class, EmbeddedKlammBroker.class);
        if (broker == null || !broker.isRunning()) { // DirtiesContext may have stopped it
            return;
        }
        FailureLog.show(broker.klamm(), context);
        if (annotationOf(context).clearAfterEach()) {
            broker.klamm().clear();
        }
    }

    @Override
    public void afterAll(ExtensionContext context) {
        EmbeddedKlammBroker own = context.getStore(NAMESPACE).remove(EmbeddedKlamm.class, EmbeddedKlammBroker.class);
        if (own != null) {
            own.destroy();
        }
    }

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        Class<?> type = parameter.getParameter().getType();
        return (type == EmbeddedKafkaBroker.class || type == EmbeddedKlammBroker.class) && !hasSpringContext(context);
    }

    @Override
    public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
        return ownBroker(context);
    }

    private static EmbeddedKlammBroker ownBroker(ExtensionContext context) {
        return context.getStore(NAMESPACE).getOrComputeIfAbsent(EmbeddedKlamm.class, key -> {
            EmbeddedKlammBroker broker = EmbeddedKlammBroker.of(annotationOf(context), new StandardEnvironment());
            broker.afterPropertiesSet();
            return broker;
        }, EmbeddedKlammBroker.class);
    }

    private static EmbeddedKlamm annotationOf(ExtensionContext context) {
        return TestContextAnnotationUtils.findMergedAnnotation(context.getRequiredTestClass(), EmbeddedKlamm.class);
    }

    private static boolean hasSpringContext(ExtensionContext context) {
        return Stream.<Class<?>>iterate(context.getRequiredTestClass(), c -> c != null, Class::getEnclosingClass)
                .flatMap(c -> AnnotationSupport.findRepeatableAnnotations(c, ExtendWith.class).stream())
                .anyMatch(extensions -> List.of(extensions.value()).contains(SpringExtension.class));
    }
}
