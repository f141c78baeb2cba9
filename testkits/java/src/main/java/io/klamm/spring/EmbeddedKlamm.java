package io.klamm.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.core.annotation.AliasFor;

/**
 * Takes the place of {@code @EmbeddedKafka}, whose attributes and defaults it has. The context gets an
 * {@link EmbeddedKlammBroker} under the bean name "embeddedKafka". In a test without a Spring context, methods may
 * take that broker as a parameter. The property "klamm.registry.url" names the schema registry.
 */
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@Documented
@Inherited
@ExtendWith(EmbeddedKlammExtension.class)
public @interface EmbeddedKlamm {
    @AliasFor("count")
    int value() default 1;

    /** The number of brokers. */
    @AliasFor("value")
    int count() default 1;

    /** Makes no difference, since the whole cluster stops at once and keeps nothing. */
    boolean controlledShutdown() default false;

    /** Consecutive ports for the brokers. Zero means free ones. */
    int[] ports() default {0};

    /** The partitions of each topic, also of one that is created automatically. */
    int partitions() default 2;

    /** Topics to create. They may have placeholders. */
    String[] topics() default {};

    /** Broker settings as KEY=VALUE. They may have placeholders, and beat {@link #brokerPropertiesLocation}. */
    String[] brokerProperties() default {};

    /** A Spring resource that holds broker settings. */
    String brokerPropertiesLocation() default "";

    /** The property that gets the brokers' addresses, besides "spring.embedded.kafka.brokers". */
    String bootstrapServersProperty() default "spring.kafka.bootstrap-servers";

    /** The seconds that creating topics or waiting for an assignment may take. */
    int adminTimeout() default 10;

    /** A seed file's path, which may have placeholders. */
    String seed() default "";

    /** The path of a file of {@code klamm backup} to start from, which may have placeholders. */
    String restore() default "";

    /** Ends all faults and deletes all records and committed offsets after each test. The context stays. */
    boolean clearAfterEach() default false;
}
