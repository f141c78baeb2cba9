import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.common.errors.SaslAuthenticationException;

final class Login implements Driver.Mode {
    private static final String PACKAGE = "org.apache.kafka.common.security.";

    private static Map<String, String> settings(Driver driver, String mechanism, String password) {
        Map<String, String> settings = new HashMap<>(Map.of("security.protocol", "SASL_SSL", "sasl.mechanism", mechanism,
                "ssl.truststore.type", "PEM", "ssl.truststore.location", driver.option("authority")));
        String module = (mechanism.equals("PLAIN") ? "plain.Plain" : "scram.Scram") + "LoginModule required username=\"%s\" password=\"%s\";";
        if (mechanism.equals("OAUTHBEARER")) {
            module = "oauthbearer.OAuthBearerLoginModule required clientId=\"%s\" clientSecret=\"%s\";";
            System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", driver.option("endpoint"));
            settings.put("sasl.oauthbearer.token.endpoint.url", driver.option("endpoint"));
            settings.put("sasl.login.callback.handler.class", PACKAGE + "oauthbearer.OAuthBearerLoginCallbackHandler");
        }
        settings.put("sasl.jaas.config", PACKAGE + String.format(module, mechanism, password));
        return settings;
    }

    @Override
    public void run(Driver driver) throws Exception {
        for (String[] line : driver.inputLines()) {
            try (var producer = driver.producer(settings(driver, line[0], line[1]))) {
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
