import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Commits and aborts by turns, and prints what the admin client then says of its transactional id. */
public class Client {
    public static void main(String[] args) throws Exception {
        String name = args[1];
        TopicPartition partition = new TopicPartition(name, 0);
        try (var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", args[0], "transactional.id", name),
                    new StringSerializer(), new StringSerializer());
                var consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", args[0], "group.id", name),
                    new StringDeserializer(), new StringDeserializer());
                var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
            producer.initTransactions();
            for (int i = 0; i < 4; i++) {
                producer.beginTransaction();
                producer.send(new ProducerRecord<>(name, String.valueOf(i))).get();
                producer.sendOffsetsToTransaction(Map.of(partition, new OffsetAndMetadata(i)), consumer.groupMetadata());
                if (i % 2 == 0) {
                    producer.commitTransaction();
                } else {
                    producer.abortTransaction();
                }
            }
            var described = admin.describeTransactions(List.of(name)).description(name).get();
            var producers = admin.describeProducers(List.of(partition)).partitionResult(partition).get().activeProducers();
            boolean listed = admin.listTransactions().all().get().stream().anyMatch(t -> t.transactionalId().equals(name));
            System.out.printf("epoch %d, %d producer, listed %b%n", described.producerEpoch(), producers.size(), listed);
        }
    }
}
