import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

final class Transact implements Driver.Mode {
    @Override
    public void run(Driver driver) {
        var source = new TopicPartition(driver.option("topic"), 0);
        try (var producer = driver.producer(Map.of("transactional.id", driver.option("id")));
                var consumer = driver.consumer(Map.of("group.id", driver.option("group")))) {
            producer.initTransactions();
            for (String[] line : driver.inputLines()) {
                switch (line[0]) {
                    case "begin" -> producer.beginTransaction();
                    case "offset" -> {
                        producer.flush();
                        var offset = new OffsetAndMetadata(Long.parseLong(line[1]));
                        producer.sendOffsetsToTransaction(Map.of(source, offset), consumer.groupMetadata());
                    }
                    case "commit" -> producer.commitTransaction();
                    case "abort" -> producer.abortTransaction();
                    default -> producer.send(driver.record(line));
                }
            }
        }
    }
}
