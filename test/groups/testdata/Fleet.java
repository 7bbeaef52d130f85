import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.coordinator.group.GroupCoordinatorRecordSerde;

/** Consumers of one group, started and stopped by lines on standard input. Arguments: BROKERS NAME. */
public class Fleet {
    static final Duration POLL = Duration.ofMillis(50);
    static final Set<String> running = ConcurrentHashMap.newKeySet();

    public static void main(String[] args) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = commands.readLine()) != null; ) {
            String[] words = line.split(" ");
            switch (words[0]) {
                case "start" -> {
                    running.add(words[1]);
                    new Thread(() -> consume(args[0], args[1], words[1], words[2])).start();
                }
                case "stop" -> running.remove(words[1]);
                default -> check(args[0]);
            }
        }
    }

    static KafkaConsumer<byte[], byte[]> connect(String brokers, Map<String, Object> config) {
        config.putAll(Map.of("bootstrap.servers", brokers, "enable.auto.commit", false, "auto.offset.reset", "earliest"));
        return new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    static void report(String event, String name, int partition, long offset) {
        System.out.println(event + " " + name + " " + partition + " " + offset);
    }

    static void consume(String brokers, String topic, String name, String protocol) {
        var config = new HashMap<String, Object>(Map.of("group.id", topic, "group.protocol", protocol, "fetch.max.wait.ms", 50));
        if (protocol.equals("classic")) {
            config.putAll(Map.of("heartbeat.interval.ms", 50, "partition.assignment.strategy", CooperativeStickyAssignor.class.getName()));
        }
        var listener = new ConsumerRebalanceListener() {
            public void onPartitionsAssigned(Collection<TopicPartition> moved) {
                moved.forEach(p -> report("assigned", name, p.partition(), 0));
            }

            public void onPartitionsRevoked(Collection<TopicPartition> moved) {
                moved.forEach(p -> report("revoked", name, p.partition(), 0));
            }
        };
        try (var consumer = connect(brokers, config)) {
            if (protocol.equals("classic")) {
                consumer.subscribe(List.of(topic), listener);
            } else {
                consumer.subscribe(new SubscriptionPattern(topic + ".*"), listener);
            }
            while (running.contains(name)) {
                var records = consumer.poll(POLL);
                if (!records.isEmpty()) {
                    consumer.commitSync();
                    records.forEach(r -> report("read", name, r.partition(), r.offset()));
                }
            }
        }
    }

    static void check(String brokers) {
        var serde = new GroupCoordinatorRecordSerde();
        Set<Short> kinds = new TreeSet<>();
        List<Object> differing = new ArrayList<>();
        var partition = new TopicPartition("__consumer_offsets", 0);
        try (var consumer = connect(brokers, new HashMap<>())) {
            consumer.assign(List.of(partition));
            for (long end = consumer.endOffsets(List.of(partition)).get(partition); consumer.position(partition) < end; ) {
                for (var raw : consumer.poll(POLL)) {
                    var read = serde.deserialize(ByteBuffer.wrap(raw.key()), raw.value() == null ? null : ByteBuffer.wrap(raw.value()));
                    kinds.add(read.key().apiKey());
                    if (!Arrays.equals(serde.serializeKey(read), raw.key()) || !Arrays.equals(serde.serializeValue(read), raw.value())) {
                        differing.add(read);
                    }
                }
            }
        }
        System.out.println("checked: kinds " + kinds + ", differing " + differing);
    }
}
