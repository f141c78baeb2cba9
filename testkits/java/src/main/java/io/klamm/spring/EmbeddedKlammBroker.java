package io.klamm.spring;

import io.klamm.Klamm;
import io.klamm.KlammException;
import java.io.IOException;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.admin.CreateTopicsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.common.TopicPartition;
import org.springframework.core.env.Environment;
import org.springframework.core.io.DefaultResourceLoader;
import org.springframework.core.io.support.PropertiesLoaderUtils;
import org.springframework.kafka.test.EmbeddedKafkaBroker;

/** Spring's embedded broker, served by Klamm. {@link #klamm} stages failures and waits for conditions. */
public final class EmbeddedKlammBroker implements EmbeddedKafkaBroker {
    private static final Duration POLL = Duration.ofMillis(20);

    private final int count;
    private final int partitions;
    private final Set<String> topics = ConcurrentHashMap.newKeySet();
    private final Map<String, String> settings = new HashMap<>();
    private final Klamm.Builder builder = Klamm.builder();
    private int firstPort;
    private String brokerListProperty = System.getProperty(BROKER_LIST_PROPERTY, "spring.kafka.bootstrap-servers");
    private Duration adminTimeout = Duration.ofSeconds(DEFAULT_ADMIN_TIMEOUT);
    private volatile Klamm klamm; // null unless it runs

    /** Takes what EmbeddedKafkaKraftBroker does: the brokers, the partitions of each topic, and topics. */
    public EmbeddedKlammBroker(int count, int partitions, String... topics) {
        this.count = count;
        this.partitions = partitions;
        this.topics.addAll(List.of(topics));
        settings.put("num.partitions", Integer.toString(partitions));
    }

    static EmbeddedKlammBroker of(EmbeddedKlamm wanted, Environment environment) {
        String[] topics = Arrays.stream(wanted.topics()).map(environment::resolvePlaceholders).toArray(String[]::new);
        EmbeddedKlammBroker broker = new EmbeddedKlammBroker(wanted.count(), wanted.partitions(), topics);
        Properties given = new Properties();
        try {
            if (!wanted.brokerPropertiesLocation().isBlank()) {
                String location = environment.resolvePlaceholders(wanted.brokerPropertiesLocation());
                PropertiesLoaderUtils.fillProperties(given, new DefaultResourceLoader().getResource(location));
            }
            given.load(new StringReader(environment.resolvePlaceholders(String.join("\n", wanted.brokerProperties()))));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        for (String name : given.stringPropertyNames()) {
            broker.settings.put(name, environment.resolvePlaceholders(given.getProperty(name)));
        }
        if (!wanted.bootstrapServersProperty().isBlank()) {
            broker.brokerListProperty(wanted.bootstrapServersProperty());
        }
        broker.builder.seed(Path.of(environment.resolvePlaceholders(wanted.seed()))) // an empty path means none
                .restore(Path.of(environment.resolvePlaceholders(wanted.restore())));
        return broker.kafkaPorts(wanted.ports()).adminTimeout(wanted.adminTimeout());
    }

    /** Returns the running cluster. */
    public Klamm klamm() {
        Klamm running = klamm;
        if (running == null) {
            throw new IllegalStateException(BROKER_NEEDED);
        }
        return running;
    }

    boolean isRunning() {
        return klamm != null;
    }

    /** Starts the cluster, unless it runs, and sets the system properties that name it. */
    @Override
    public synchronized void afterPropertiesSet() {
        if (isRunning()) {
            return;
        }
        builder.brokers(count).flags("--listen=" + LOOPBACK + ":" + firstPort);
        settings.forEach(builder::setting);
        topics.forEach(topic -> builder.topics(topic + ":" + partitions + ":" + count));
        klamm = builder.start();
        addressProperties().forEach(System::setProperty);
    }

    Map<String, String> addressProperties() {
        Map<String, String> properties = new HashMap<>(Map.of(SPRING_EMBEDDED_KAFKA_BROKERS, getBrokersAsString()));
        properties.put(brokerListProperty, getBrokersAsString());
        properties.put("klamm.registry.url", klamm().registryUrl());
        return properties;
    }

    @Override
    public synchronized void destroy() {
        if (isRunning()) {
            addressProperties().forEach(System.getProperties()::remove); // only where they still name this broker
            Klamm stopping = klamm;
            klamm = null;
            stopping.close();
        }
    }

    @Override
    public EmbeddedKlammBroker kafkaPorts(int... ports) {
        for (int i = 0; i < ports.length; i++) {
            if (ports[i] != (ports[0] == 0 ? 0 : ports[0] + i)) {
                throw new IllegalArgumentException("ports must be consecutive, or all 0: " + Arrays.toString(ports));
            }
        }
        firstPort = ports.length == 0 ? 0 : ports[0];
        return this;
    }

    @Override
    public EmbeddedKlammBroker brokerProperties(Map<String, String> properties) {
        settings.putAll(properties);
        return this;
    }

    @Override
    public EmbeddedKlammBroker brokerListProperty(String name) {
        brokerListProperty = name;
        return this;
    }

    @Override
    public EmbeddedKlammBroker adminTimeout(int seconds) {
        adminTimeout = Duration.ofSeconds(seconds);
        return this;
    }

    @Override
    public String getBrokersAsString() {
        return klamm().bootstrapServers();
    }

    @Override
    public int getPartitionsPerTopic() {
        return partitions;
    }

    @Override
    public Set<String> getTopics() {
        return Set.copyOf(topics);
    }

    @Override
    public void addTopics(String... names) {
        addTopics(newTopics(names));
    }

    @Override
    public void addTopics(NewTopic... wanted) {
        addTopicsWithResults(wanted).forEach((name, failure) -> {
            if (failure != null) {
                throw new KlammException("cannot create the topic " + name + ": " + failure.getMessage(), failure);
            }
        });
    }

    @Override
    public Map<String, Exception> addTopicsWithResults(String... names) {
        return addTopicsWithResults(newTopics(names));
    }

    @Override
    public Map<String, Exception> addTopicsWithResults(NewTopic... wanted) {
        Map<String, Exception> failures = new HashMap<>();
        try (Admin admin = Admin.create(Map.of(AdminClientConfig.BOOTSTRAP_SERVERS_CONFIG, getBrokersAsString()))) {
            CreateTopicsOptions options = new CreateTopicsOptions().timeoutMs((int) adminTimeout.toMillis());
            admin.createTopics(List.of(wanted), options).values().forEach((name, created) -> {
                try {
                    created.toCompletionStage().toCompletableFuture().join();
                    topics.add(name);
                    failures.put(name, null);
                } catch (CompletionException e) {
                    failures.put(name, e);
                }
            });
        }
        return failures;
    }

    private NewTopic[] newTopics(String... names) {
        return Arrays.stream(names).map(name -> new NewTopic(name, partitions, (short) count)).toArray(NewTopic[]::new);
    }

    @Override
    public void consumeFromAllEmbeddedTopics(Consumer<?, ?> consumer) {
        consumeFromAllEmbeddedTopics(consumer, false);
    }

    @Override
    public void consumeFromAllEmbeddedTopics(Consumer<?, ?> consumer, boolean seekToEnd) {
        consumeFromEmbeddedTopics(consumer, seekToEnd, topics.toArray(String[]::new));
    }

    @Override
    public void consumeFromAnEmbeddedTopic(Consumer<?, ?> consumer, String topic) {
        consumeFromEmbeddedTopics(consumer, false, topic);
    }

    @Override
    public void consumeFromAnEmbeddedTopic(Consumer<?, ?> consumer, boolean seekToEnd, String topic) {
        consumeFromEmbeddedTopics(consumer, seekToEnd, topic);
    }

    @Override
    public void consumeFromEmbeddedTopics(Consumer<?, ?> consumer, String... names) {
        consumeFromEmbeddedTopics(consumer, false, names);
    }

    /** Subscribes, waits for an assignment, and goes to the start or end of each partition. */
    @Override
    public void consumeFromEmbeddedTopics(Consumer<?, ?> consumer, boolean seekToEnd, String... names) {
        if (!topics.containsAll(List.of(names))) {
            throw new IllegalArgumentException("not all of " + List.of(names) + " are among the topics " + topics);
        }
        AtomicReference<Collection<TopicPartition>> assigned = new AtomicReference<>();
        consumer.subscribe(List.of(names), new ConsumerRebalanceListener() {
            @Override
            public void onPartitionsAssigned(Collection<TopicPartition> given) {
                assigned.set(List.copyOf(given));
            }

            @Override
            public void onPartitionsRevoked(Collection<TopicPartition> taken) {
            }
        });
        long began = System.nanoTime();
        while (assigned.get() == null || assigned.get().isEmpty()) {
            if (System.nanoTime() - began > adminTimeout.toNanos()) {
                throw new IllegalStateException("the consumer got no partition of " + List.of(names));
            }
            consumer.poll(POLL); // the seek brings back whatever this returns
        }
        if (seekToEnd) {
            consumer.seekToEnd(assigned.get());
        } else {
            consumer.seekToBeginning(assigned.get());
        }
        assigned.get().forEach(consumer::position); // a seek is lazy, and the end may move
    }
}
