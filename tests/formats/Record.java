import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/** Runs SOURCE.sql under Debezium, and writes its messages to SOURCE.jsonl. `record` starts it. */
public final class Record {
    private static final JsonConverter BARE = converter(false), WRAPPED = converter(true);

    public static void main(String[] arguments) throws Exception {
        String folder = arguments[0], source = arguments[1], port = arguments[2];
        String[] parts = Files.readString(Path.of(folder, source + ".sql")).split("-- after the snapshot");
        String url = source.equals("mysql")
                ? "jdbc:mysql://127.0.0.1:" + port + "/shop?user=root&allowMultiQueries=true"
                : "jdbc:postgresql://127.0.0.1:" + port + "/shop?user=postgres";
        var sql = DriverManager.getConnection(url).createStatement();
        sql.execute(parts[0]);

        var arrived = new LinkedBlockingQueue<SourceRecord>();
        var engine = DebeziumEngine.create(Connect.class).using(settings(folder, source, port))
                .notifying(change -> arrived.add(change.value())).build();
        new Thread(engine).start();
        List<SourceRecord> records = new ArrayList<>();
        try (engine) {
            do {
                records.add(arrived.poll(2, TimeUnit.MINUTES));
            } while (!"last".equals(origin(records.get(records.size() - 1)).get("snapshot")));
            for (String statement : parts[1].strip().split(";\n")) {
                sql.execute(statement);
            }
            for (SourceRecord record; (record = arrived.poll(10, TimeUnit.SECONDS)) != null;) {
                records.add(record);
            }
        }
        try (var output = new PrintWriter(folder + "/" + source + ".jsonl", StandardCharsets.UTF_8)) {
            write(records, output);
        }
        System.exit(0);
    }

    /** The benchmark's connection, and Debezium's defaults but for truncates, which it would skip. */
    private static Properties settings(String folder, String source, String port) throws Exception {
        var settings = new Properties();
        settings.load(Files.newInputStream(Path.of(folder, "../benchmark", source + ".properties")));
        settings.putAll(Map.of("name", "shop", "topic.prefix", "shop", "database.hostname", "127.0.0.1",
                "database.port", port, "database.password", "", "offset.storage.file.filename", "offsets",
                "skipped.operations", "none"));
        return settings;
    }

    /** A line for each message, and before a table's first, one with its schemas. */
    private static void write(List<SourceRecord> records, PrintWriter output) {
        var known = new HashMap<String, String>();
        for (var record : records) {
            if (record.value() == null) {
                continue;
            }
            String schemas = "{\"key_schema\":" + schema(record.keySchema()) + ",\"value_schema\":"
                    + schema(record.valueSchema()) + "}";
            if (known.putIfAbsent(record.topic(), schemas) == null) {
                output.println(schemas);
            }
            List<String> headers = new ArrayList<>();
            for (var header : record.headers()) {
                if (!header.key().startsWith("__debezium.context.")) {
                    headers.add("\"" + header.key() + "\":" + json(BARE, header.schema(), header.value()));
                }
            }
            String value = json(BARE, record.valueSchema(), record.value())
                    .replaceAll("\"(ts_.s|txId|lsn|pos|thread)\":\\d+", "\"$1\":0")
                    .replaceAll("\"(sequence|gtid|file)\":\"(\\\\.|[^\"])*\"", "\"$1\":\"\"");
            output.println("{\"key\":" + json(BARE, record.keySchema(), record.key()) + ",\"headers\":{"
                    + String.join(",", headers) + "},\"value\":" + value + "}");
        }
    }

    private static Struct origin(SourceRecord record) {
        return ((Struct) record.value()).getStruct("source");
    }

    private static String schema(Schema schema) {
        return String.valueOf(WRAPPED.asJsonSchema(schema));
    }

    private static String json(JsonConverter converter, Schema schema, Object value) {
        byte[] json = converter.fromConnectData("", schema, value);
        return json == null ? "null" : new String(json, StandardCharsets.UTF_8);
    }

    private static JsonConverter converter(boolean hasSchemas) {
        var converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", hasSchemas), false);
        return converter;
    }
}
