import java.util.ArrayList;
import java.util.Map;
import java.util.concurrent.Future;

final class Produce implements Driver.Mode {
    @Override
    public void run(Driver driver) throws Exception {
        try (var producer = driver.producer(Map.of("compression.type", driver.option("codec")))) {
            var sent = new ArrayList<Future<?>>();
            for (String[] line : driver.inputLines()) {
                sent.add(producer.send(driver.record(line)));
            }
            for (var result : sent) {
                result.get();
            }
        }
    }
}
