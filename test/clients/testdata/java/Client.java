import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives Apache Kafka's own client; programs_test.go describes the arguments and the lines. */
public final class Client {
  public static void main(String[] args) throws Exception {
    Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", args[1]));
    switch (args[0]) {
      case "produce" -> produce(settings, args[2], args[3]);
      case "consume" -> consume(settings, args[2], args[3], Integer.parseInt(args[4]));
      default -> throw new IllegalArgumentException(args[0]);
    }
  }

  private static void produce(Map<String, Object> settings, String topic, String codec) throws Exception {
    if (!codec.equals("default")) {
      settings.put("compression.type", codec);
    }
    try (KafkaProducer<String, String> producer =
        new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
      List<Future<RecordMetadata>> writes = new ArrayList<>();
      for (String line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
        String[] fields = line.split("\t");
        writes.add(producer.send(new ProducerRecord<>(topic, fields[0], fields[1])));
      }
      for (Future<RecordMetadata> write : writes) {
        write.get();
      }
    }
  }

  private static void consume(Map<String, Object> settings, String topic, String group, int count) {
    settings.put("group.id", group);
    settings.put("auto.offset.reset", "earliest");
    PrintStream out = new PrintStream(System.out, true, UTF_8);
    try (KafkaConsumer<String, String> consumer =
        new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic));
      Map<TopicPartition, Long> firstUnread = new HashMap<>();
      int taken = 0;
      while (taken < count) {
        for (ConsumerRecord<String, String> r : consumer.poll(Duration.ofSeconds(1))) {
          if (taken++ < count) {
            out.println(r.partition() + "\t" + r.offset() + "\t" + r.key() + "\t" + r.value());
          } else {
            firstUnread.putIfAbsent(new TopicPartition(topic, r.partition()), r.offset());
          }
        }
      }
      firstUnread.forEach(consumer::seek);
      consumer.commitSync();
    }
  }
}
