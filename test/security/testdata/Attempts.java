import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerTokenCallback;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Each line of input is a client's settings, parted by tabs. That client writes a record to "topic" and reads it back;
 * with "again" it first goes on writing until it has logged in anew. Each line of output is a topic and how that ended.
 */
public class Attempts {
    public static void main(String[] args) {
        for (String line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
            Properties settings = new Properties();
            for (String setting : line.split("\t")) {
                String[] parts = setting.split("=", 2);
                settings.put(parts[0], parts[1]);
            }
            new Thread(() -> System.out.println(settings.getProperty("topic") + "\t" + attempt(settings))).start();
        }
    }

    static String attempt(Properties settings) {
        String topic = settings.getProperty("topic");
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            do {
                producer.send(new ProducerRecord<>(topic, "hello")).get();
            } while (settings.containsKey("again") && !hasLoggedInAgain(producer));
            return readFirst(settings, topic).equals("hello") ? "admitted" : "another record came back";
        } catch (Exception e) {
            return e.toString().replace('\n', ' ');
        }
    }

    static boolean hasLoggedInAgain(KafkaProducer<String, String> producer) throws InterruptedException {
        Thread.sleep(100);
        return producer.metrics().entrySet().stream().anyMatch(metric ->
                metric.getKey().name().equals("successful-reauthentication-total") && (Double) metric.getValue().metricValue() > 0);
    }

    static String readFirst(Properties settings, String topic) {
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            TopicPartition partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    return record.value();
                }
            }
        }
    }

    /** Hands over the option "token" unread, so that it is the broker that judges it. */
    public static class GivenToken implements AuthenticateCallbackHandler {
        record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs) implements OAuthBearerToken {}

        private String token;

        public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
            token = (String) entries.get(0).getOptions().get("token");
        }

        public void handle(Callback[] callbacks) {
            long now = System.currentTimeMillis();
            for (Callback callback : callbacks) {
                if (callback instanceof OAuthBearerTokenCallback wanted) {
                    wanted.token(new Token(token, Set.of(), now + 3_600_000, "anybody", now));
                }
            }
        }

        public void close() {}
    }
}
