import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.SubscriptionPattern;

final class Match4 implements Driver.Mode {
    @Override
    public void run(Driver driver) {
        var closed = driver.inputClosed();
        var settings = Map.of("group.id", driver.option("group"), "auto.offset.reset", "earliest", "group.protocol", "consumer");
        try (var consumer = driver.consumer(settings)) {
            consumer.subscribe(new SubscriptionPattern(driver.option("topic")));
            while (!closed.isDone()) {
                consumer.poll(Duration.ofMillis(100)).forEach(Driver::print);
            }
        }
    }
}
