import java.io.IOException;
import java.util.Properties;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.streams.KafkaStreams;

/** Runs {@link Shop} with the settings in a file. Any error that Streams does not recover from by itself ends it. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws IOException {
        Properties settings = Utils.loadProps(args[0]);
        KafkaStreams streams = new KafkaStreams(Shop.topology(), settings);
        streams.setGlobalStateRestoreListener(new RestoreReporter());
        streams.setStateListener((state, previous) -> {
            if (state == KafkaStreams.State.ERROR) {
                System.exit(1);
            }
        });
        streams.start();
    }
}
