import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.common.errors.SaslAuthenticationException;

final class Login implements Driver.Mode {
    @Override
    public void run(Driver driver) throws Exception {
        for (String[] line : driver.inputLines()) {
            String module = line[0].equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
            String jaas = "org.apache.kafka.common.security." + module + " required username=\"" + line[0] + "\" password=\"" + line[1] + "\";";
            try (var producer = driver.producer(Map.of("security.protocol", "SASL_SSL", "sasl.mechanism", line[0], "sasl.jaas.config", jaas,
                    "ssl.truststore.type", "PEM", "ssl.truststore.location", driver.option("authority")))) {
                producer.send(driver.record(line)).get();
                System.out.println("accepted");
            } catch (ExecutionException e) {
                if (!(e.getCause() instanceof SaslAuthenticationException)) {
                    throw e;
                }
                System.out.println("refused");
            }
        }
    }
}
