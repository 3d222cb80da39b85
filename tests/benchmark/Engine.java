import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;

/** Runs Debezium with the file `settings`, and writes each change to the file `output`, until it is terminated. */
public final class Engine implements DebeziumEngine.ChangeConsumer<ChangeEvent<String, String>> {
    private final PrintWriter output;

    private Engine() throws IOException {
        output = new PrintWriter("output", "UTF-8");
    }

    @Override
    public void handleBatch(
            List<ChangeEvent<String, String>> changes,
            DebeziumEngine.RecordCommitter<ChangeEvent<String, String>> offsets) throws InterruptedException {
        changes.forEach(change -> output.println(change.value()));
        output.flush();
        for (var change : changes) {
            offsets.markProcessed(change);
        }
        offsets.markBatchFinished();
    }

    public static void main(String[] unused) throws IOException {
        var settings = new Properties();
        settings.load(Files.newInputStream(Path.of("settings")));
        var engine = DebeziumEngine.create(Json.class).using(settings).notifying(new Engine()).build();
        // Closing it stores its offset, so that the next run streams from the end of the snapshot.
        Runnable close = () -> {
            try {
                engine.close();
            } catch (IOException cause) {
                cause.printStackTrace();
            }
        };
        Runtime.getRuntime().addShutdownHook(new Thread(close));
        engine.run();
    }
}
