import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Treats each record as its key says, and prints it with its delivery count once the broker has confirmed that. */
final class Share4 implements Driver.Mode {
    @Override
    public void run(Driver driver) {
        var closed = driver.inputClosed();
        var settings = driver.settings(Map.of("group.id", driver.option("group"), "share.acknowledgement.mode", "explicit"));
        var renewed = new HashSet<String>();
        try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(driver.option("topic")));
            while (!closed.isDone()) {
                var lines = new StringBuilder();
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    var type = switch (record.key()) {
                        case "release" -> AcknowledgeType.RELEASE;
                        case "reject" -> AcknowledgeType.REJECT;
                        case "renew" -> renewed.add(record.value()) ? AcknowledgeType.RENEW : AcknowledgeType.ACCEPT;
                        default -> AcknowledgeType.ACCEPT;
                    };
                    consumer.acknowledge(record, type);
                    lines.append(record.value() + "\t" + record.deliveryCount().orElseThrow() + "\t" + type + "\n");
                }
                consumer.commitSync().values().forEach(failure -> failure.ifPresent(e -> {
                    throw e;
                }));
                System.out.print(lines);
                System.out.flush();
            }
        }
    }
}
