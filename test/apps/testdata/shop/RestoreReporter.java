import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** Prints "restored TOPIC COUNT" for each partition of a changelog that has been read to its end. */
final class RestoreReporter implements StateRestoreListener {
    @Override
    public void onRestoreStart(TopicPartition changelog, String store, long from, long to) {}

    @Override
    public void onBatchRestored(TopicPartition changelog, String store, long lastOffset, long count) {}

    @Override
    public void onRestoreEnd(TopicPartition changelog, String store, long count) {
        System.out.println("restored " + changelog.topic() + " " + count);
    }
}
