import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;

/** Joins orders with their payments, and then counts and adds up each customer's sales. */
final class Shop {
    private static final Duration PAYMENT_WINDOW = Duration.ofSeconds(30);
    private static final Duration COUNT_WINDOW = Duration.ofMinutes(10);
    /** Longer than the input spans, so that the results do not depend on the order in which it arrives. */
    private static final Duration GRACE = Duration.ofDays(1);

    private record Sale(String customer, long cents) {}

    private Shop() {}

    static Topology topology() {
        StreamsBuilder builder = new StreamsBuilder();
        KStream<String, String> orders = builder.stream("orders");
        KStream<String, String> payments = builder.stream("payments");

        KStream<String, Sale> sales = orders.join(payments,
                (customer, cents) -> new Sale(customer, Long.parseLong(cents)),
                JoinWindows.ofTimeDifferenceAndGrace(PAYMENT_WINDOW, GRACE),
                StreamJoined.as("sales"));
        sales.mapValues(sale -> sale.customer() + " " + sale.cents()).to("sales");

        KGroupedStream<String, Long> byCustomer = sales
                .map((order, sale) -> KeyValue.pair(sale.customer(), sale.cents()))
                .groupByKey(Grouped.with("customers", Serdes.String(), Serdes.Long()));
        byCustomer.windowedBy(TimeWindows.ofSizeAndGrace(COUNT_WINDOW, GRACE))
                .count(Materialized.as("counts"))
                .toStream()
                .map((window, count) -> KeyValue.pair(window.key() + "@" + window.window().start(), count.toString()))
                .to("counts");
        byCustomer.reduce(Long::sum, Materialized.as("totals"))
                .toStream()
                .mapValues(cents -> cents.toString())
                .to("totals");
        return builder.build();
    }
}
