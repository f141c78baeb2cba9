import java.util.Properties;

final class Version implements Driver.Mode {
    @Override
    public void run(Driver driver) throws Exception {
        var properties = new Properties();
        properties.load(Version.class.getResourceAsStream("/kafka/kafka-version.properties"));
        System.out.println(properties.getProperty("version"));
    }
}
