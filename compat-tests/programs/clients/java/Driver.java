import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives the Java client. The mode "produce" is the class Produce, and so on. */
public final class Driver {
    interface Mode {
        void run(Driver driver) throws Exception;
    }

    private static final PrintStream OUTPUT = new PrintStream(System.out, true, UTF_8);

    private final Map<String, String> options = new HashMap<>();
    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));

    public static void main(String[] args) {
        var driver = new Driver();
        for (int i = 1; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            driver.options.put(pair[0], pair[1]);
        }
        try {
            String className = Character.toUpperCase(args[0].charAt(0)) + args[0].substring(1);
            ((Mode) Class.forName(className).getDeclaredConstructor().newInstance()).run(driver);
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    String option(String name) {
        return options.get(name);
    }

    /** Returns the bootstrap address, the given settings and those of the set.* options. */
    Map<String, Object> settings(Map<String, String> own) {
        var settings = new HashMap<String, Object>(own);
        settings.put("bootstrap.servers", option("bootstrap"));
        options.forEach((name, value) -> {
            if (name.startsWith("set.")) {
                settings.put(name.substring("set.".length()), value);
            }
        });
        return settings;
    }

    KafkaProducer<String, String> producer(Map<String, String> own) {
        return new KafkaProducer<>(settings(own), new StringSerializer(), new StringSerializer());
    }

    KafkaConsumer<String, String> consumer(Map<String, String> own) {
        return new KafkaConsumer<>(settings(own), new StringDeserializer(), new StringDeserializer());
    }

    Iterable<String[]> inputLines() {
        return () -> input.lines().map(line -> line.split("\t")).iterator();
    }

    Future<?> inputClosed() {
        return CompletableFuture.runAsync(() -> input.lines().forEach(line -> {}));
    }

    ProducerRecord<String, String> record(String[] line) {
        var record = new ProducerRecord<>(option("topic"), line[0], line[1]);
        record.headers().add("origin", option("origin").getBytes(UTF_8));
        return record;
    }

    static void print(ConsumerRecord<String, String> record) {
        String origin = new String(record.headers().lastHeader("origin").value(), UTF_8);
        OUTPUT.printf("%d\t%d\t%d\t%s\t%s\t%s\n", record.partition(), record.offset(), record.timestamp(), origin, record.key(), record.value());
    }
}
