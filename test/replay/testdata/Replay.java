import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Given BROKER TOPIC, prints a line for each of: 11 values, the one after a new start, a write, a transaction. */
public final class Replay {
  public static void main(String[] args) throws InterruptedException {
    System.out.println(consume(args[0], args[1], 11));
    System.out.println(consume(args[0], args[1], 1));
    try (KafkaProducer<String, String> producer = producer(Map.of("bootstrap.servers", args[0]))) {
      System.out.println(producer.send(new ProducerRecord<>(args[1], "value")).get());
    } catch (ExecutionException refusal) {
      System.out.println(refusal.getCause());
    }
    try (KafkaProducer<String, String> producer = producer(Map.of("bootstrap.servers", args[0], "transactional.id", "x"))) {
      producer.initTransactions();
    } catch (KafkaException refusal) {
      System.out.println(refusal);
    }
  }

  private static KafkaProducer<String, String> producer(Map<String, Object> settings) {
    return new KafkaProducer<>(new HashMap<>(settings), new StringSerializer(), new StringSerializer());
  }

  private static String consume(String broker, String topic, int count) {
    Map<String, Object> settings = Map.of("bootstrap.servers", broker, "group.id", "java", "auto.offset.reset", "earliest",
        "isolation.level", "read_committed", "max.poll.records", 1, "enable.auto.commit", false);
    try (KafkaConsumer<String, String> consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic));
      List<String> values = new ArrayList<>();
      while (values.size() < count) {
        consumer.poll(Duration.ofSeconds(1)).forEach(record -> values.add(record.value()));
      }
      consumer.commitSync();
      return String.join(" ", values);
    }
  }
}
