import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;

final class Create implements Driver.Mode {
    @Override
    public void run(Driver driver) throws Exception {
        try (var admin = Admin.create(driver.settings(Map.of()))) {
            var topic = new NewTopic(driver.option("topic"), Integer.parseInt(driver.option("partitions")), (short) 1);
            admin.createTopics(List.of(topic)).all().get();
        }
    }
}
