import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;

final class Seek implements Driver.Mode {
    @Override
    public void run(Driver driver) {
        var partition = new TopicPartition(driver.option("topic"), 0);
        try (var consumer = driver.consumer(Map.of())) {
            consumer.assign(List.of(partition));
            var found = consumer.offsetsForTimes(Map.of(partition, Long.parseLong(driver.option("time"))));
            consumer.seek(partition, found.get(partition).offset());
            Driver.print(consumer.poll(Duration.ofMinutes(1)).iterator().next());
        }
    }
}
