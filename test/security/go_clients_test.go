package security

import (
	"context"
	"crypto/rand"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	kafkagoscram "github.com/segmentio/kafka-go/sasl/scram"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"varve/test/fixture"
)

func (a attempt) franzMechanism() sasl.Mechanism {
	return map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: a.password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: a.password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: a.password}.AsSha512Mechanism(),
		"OAUTHBEARER":   oauth.Auth{Token: a.token}.AsMechanism(),
	}[a.mechanism]
}

func (a attempt) franzClient(t *testing.T, login sasl.Mechanism, options ...kgo.Opt) *kgo.Client {
	if a.trusted != nil {
		options = append(options, kgo.DialTLSConfig(a.tls()))
	}
	if login != nil {
		options = append(options, kgo.SASL(login))
	}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(a.address), kgo.DefaultProduceTopic(a.topic))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// tally counts a client's connections and its logins.
type tally struct {
	sasl.Mechanism
	connections, logins atomic.Int32
}

func (c *tally) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) {
	c.connections.Add(1)
}

func (c *tally) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	c.logins.Add(1)
	return c.Mechanism.Authenticate(ctx, host)
}

func TestGoClients(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	attempts := s.attempts(t, "franz")
	for _, a := range attempts {
		t.Run("franz-go/"+a.name, func(t *testing.T) {
			client := a.franzClient(t, a.franzMechanism())
			if err := client.Ping(fixture.Context(t)); err != nil {
				// A refused certificate is told after the handshake, so the client may meet a closed connection first.
				require.Equal(t, a.want, judge(err.Error(), "SASL_AUTHENTICATION_FAILED", "tls: |connection reset|broken pipe"))
				require.Equal(t, a.token != "", strings.Contains(err.Error(), "invalid_token"))
				return
			}
			require.Equal(t, admitted, a.want)
			large := make([]byte, 700_000) // which takes several writes to send
			_, _ = rand.Read(large)
			require.NoError(t, client.ProduceSync(fixture.Context(t), kgo.SliceRecord(large)).FirstErr())
			require.Equal(t, large, fixture.Poll(t, a.franzClient(t, a.franzMechanism(), kgo.ConsumeTopics(a.topic)), 1)[0].Value)
		})
	}
	t.Run("franz-go/logs in again on the same connection", func(t *testing.T) {
		var tallies []*tally
		var clients []*kgo.Client
		for _, a := range attempts {
			if a.want == admitted && a.listener == loginListener {
				counted := &tally{Mechanism: a.franzMechanism()}
				a.address = s.listeners[briefListener]
				tallies, clients = append(tallies, counted), append(clients, a.franzClient(t, counted, kgo.WithHooks(counted)))
			}
		}
		require.Len(t, clients, 4)
		fixture.Eventually(t, func(c require.TestingT) {
			for _, client := range clients {
				_, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client.SeedBrokers()[0])
				require.NoError(c, err)
			}
			for _, counted := range tallies {
				require.Greater(c, counted.logins.Load(), counted.connections.Load(), counted.Name())
			}
		})
	})

	fixture.CreateTopic(t, s.Node, user, 1, nil)
	t.Run("sarama", func(t *testing.T) {
		config := sarama.NewConfig()
		config.Producer.Return.Successes, config.Metadata.Retry.Max = true, 0
		config.Net.TLS.Enable, config.Net.TLS.Config = true, s.Security.ClientTLS()
		config.Net.SASL.Enable, config.Net.SASL.User, config.Net.SASL.Password = true, user, "a guess"
		_, err := sarama.NewSyncProducer([]string{s.Broker()}, config)
		require.ErrorIs(t, err, sarama.ErrSASLAuthenticationFailed)

		config.Net.SASL.Password = password
		producer, err := sarama.NewSyncProducer([]string{s.Broker()}, config)
		require.NoError(t, err)
		defer producer.Close()
		_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: user, Value: sarama.StringEncoder("by sarama")})
		require.NoError(t, err)
	})
	t.Run("kafka-go", func(t *testing.T) {
		dial := func(password string) (*kafkago.Conn, error) {
			mechanism, err := kafkagoscram.Mechanism(kafkagoscram.SHA512, user, password)
			require.NoError(t, err)
			return (&kafkago.Dialer{TLS: s.Security.ClientTLS(), SASLMechanism: mechanism}).DialLeader(fixture.Context(t), "tcp", s.Broker(), user, 0)
		}
		_, err := dial("a guess")
		require.ErrorIs(t, err, kafkago.SASLAuthenticationFailed)

		conn, err := dial(password)
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.WriteMessages(kafkago.Message{Value: []byte("by kafka-go")})
		require.NoError(t, err)
	})
	for _, reason := range []string{"unknown authority", "has expired", "didn't provide a certificate"} {
		require.Regexp(t, `listener=MUTUAL.*mechanism=TLS.*`+reason, s.Log(), "the audit log")
	}
}
