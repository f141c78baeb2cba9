import java.time.Duration;
import java.util.List;
import java.util.Map;

final class Consume implements Driver.Mode {
    @Override
    public void run(Driver driver) {
        var closed = driver.inputClosed();
        var settings = Map.of("group.id", driver.option("group"), "auto.offset.reset", "earliest", "isolation.level", driver.option("isolation"));
        try (var consumer = driver.consumer(settings)) {
            consumer.subscribe(List.of(driver.option("topic")));
            while (!closed.isDone()) {
                consumer.poll(Duration.ofMillis(100)).forEach(Driver::print);
            }
        }
    }
}
