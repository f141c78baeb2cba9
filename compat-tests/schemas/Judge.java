import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.avro.*;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.*;
import org.apache.avro.util.RandomData;

/**
 * Reads lines of "reader TAB writer". For each it prints whether the reader can read the writer's data,
 * the writer as Avro prints it, and a random value of the writer in hex, or "-" if there is none.
 */
public class Judge {
    public static void main(String[] args) throws IOException {
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var out = new PrintWriter(System.out, false, StandardCharsets.UTF_8)) {
            long seed = 0;
            for (String line; (line = in.readLine()) != null; ) {
                String[] pair = line.split("\t");
                Schema reader = parse(pair[0]), writer = parse(pair[1]);
                out.print(canRead(reader, writer) + "\t" + writer + "\t" + value(writer, seed++) + "\n");
            }
        }
    }

    /** Avro's check of defaults throws on some unions with a recursive record. The generated defaults all fit. */
    static Schema parse(String text) {
        return new Schema.Parser().setValidateDefaults(false).parse(text);
    }

    static String canRead(Schema reader, Schema writer) {
        try {
            return SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getType().name();
        } catch (AvroRuntimeException aliasMatchesTwoFields) {
            return "THROWS";
        }
    }

    static String value(Schema schema, long seed) throws IOException {
        try {
            var bytes = new ByteArrayOutputStream();
            Encoder encoder = EncoderFactory.get().directBinaryEncoder(bytes, null);
            new GenericDatumWriter<Object>(schema).write(new RandomData(schema, 1, seed).iterator().next(), encoder);
            return HexFormat.of().formatHex(bytes.toByteArray());
        } catch (StackOverflowError endlessRecursion) {
            return "-";
        }
    }
}
