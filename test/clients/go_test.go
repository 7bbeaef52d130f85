package clients

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
)

func goClients() []client {
	return []client{
		{"franz-go", codecs(), franzProduce, franzConsume},
		{"sarama", codecs(), saramaProduce, saramaConsume},
		{"kafka-go", codecs(), kafkaGoProduce, kafkaGoConsume},
	}
}

func TestGoClientsResumeWhereTheyCommitted(t *testing.T) {
	t.Parallel()
	for _, c := range goClients() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			requireResumes(t, c)
		})
	}
}

func TestGoClientsReadEachOthersCodecsFromBothTiers(t *testing.T) {
	t.Parallel()
	requireSharedCodecs(t, goClients())
}

func franzProduce(t *testing.T, broker, topic string, compression codec, messages []message) {
	options := []kgo.Opt{kgo.SeedBrokers(broker)}
	if compression != asIs {
		all := []kgo.CompressionCodec{
			kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
		}
		options = append(options, kgo.ProducerBatchCompression(all[slices.Index(codecs(), compression)]))
	}
	producer, err := kgo.NewClient(options...)
	require.NoError(t, err)
	defer producer.Close()
	var records []*kgo.Record
	for _, m := range messages {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(m.Key), Value: []byte(m.Value)})
	}
	require.NoError(t, producer.ProduceSync(fixture.Context(t), records...).FirstErr())
}

func franzConsume(t *testing.T, broker, topic, group string, count int) []received {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group))
	require.NoError(t, err)
	defer consumer.Close()
	var got []received
	for _, record := range fixture.Poll(t, consumer, count) {
		got = append(got, fromFranz(record))
	}
	require.NoError(t, consumer.CommitUncommittedOffsets(fixture.Context(t)))
	return got
}

func fromFranz(r *kgo.Record) received {
	return received{r.Partition, r.Offset, message{string(r.Key), string(r.Value)}}
}

func saramaProduce(t *testing.T, broker, topic string, compression codec, messages []message) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true // its synchronous producer insists
	if compression != asIs {
		require.NoError(t, config.Producer.Compression.UnmarshalText([]byte(compression)))
	}
	producer, err := sarama.NewSyncProducer([]string{broker}, config)
	require.NoError(t, err)
	var records []*sarama.ProducerMessage
	for _, m := range messages {
		records = append(records, &sarama.ProducerMessage{
			Topic: topic, Key: sarama.StringEncoder(m.Key), Value: sarama.StringEncoder(m.Value),
		})
	}
	require.NoError(t, producer.SendMessages(records))
	require.NoError(t, producer.Close())
}

func saramaConsume(t *testing.T, broker, topic, group string, count int) []received {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	consumer, err := sarama.NewConsumerGroup([]string{broker}, group, config)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(fixture.Context(t))
	defer stop()
	handler := &saramaHandler{count: count, stop: stop}
	for ctx.Err() == nil {
		require.NoError(t, consumer.Consume(ctx, []string{topic}, handler))
	}
	require.NoError(t, consumer.Close())
	return handler.got
}

// saramaHandler takes count messages from all its partitions together.
type saramaHandler struct {
	count int
	stop  func()
	mu    sync.Mutex
	got   []received
}

func (*saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h *saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		h.mu.Lock()
		if len(h.got) < h.count {
			h.got = append(h.got, received{m.Partition, m.Offset, message{string(m.Key), string(m.Value)}})
			session.MarkMessage(m, "")
		}
		if len(h.got) == h.count {
			h.stop()
		}
		h.mu.Unlock()
	}
	return nil
}

func kafkaGoProduce(t *testing.T, broker, topic string, compression codec, messages []message) {
	writer := &kafkago.Writer{Addr: kafkago.TCP(broker), Topic: topic}
	if compression != asIs {
		require.NoError(t, writer.Compression.UnmarshalText([]byte(compression)))
	}
	// The shared default transport would remember a broker from before its restart.
	transport := &kafkago.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	writer.Transport = transport
	var records []kafkago.Message
	for _, m := range messages {
		records = append(records, kafkago.Message{Key: []byte(m.Key), Value: []byte(m.Value)})
	}
	require.NoError(t, writer.WriteMessages(fixture.Context(t), records...))
	require.NoError(t, writer.Close())
}

func kafkaGoConsume(t *testing.T, broker, topic, group string, count int) []received {
	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: []string{broker}, Topic: topic, GroupID: group})
	// It leaves the group at once, but Close then sits out a long poll of ten seconds, which no test needs to see.
	defer func() { go reader.Close() }()
	ctx := fixture.Context(t)
	var taken []kafkago.Message
	var got []received
	for range count {
		m, err := reader.FetchMessage(ctx)
		require.NoError(t, err, "after %d of %d messages", len(got), count)
		taken = append(taken, m)
		got = append(got, received{int32(m.Partition), m.Offset, message{string(m.Key), string(m.Value)}})
	}
	require.NoError(t, reader.CommitMessages(ctx, taken...))
	return got
}
