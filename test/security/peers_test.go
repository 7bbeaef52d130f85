package security

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

// openings are what each peer port answers, if it lets the sender in.
func openings(a harness.Address) map[int][]byte {
	return map[int][]byte{
		a.Replication: harness.Frame(&kmsg.WriteTxnMarkersRequest{Version: 2}, 1),
		a.Raft:        []byte("POST /varve/v1/hello HTTP/1.1\r\nHost: peer\r\n\r\n"),
		a.Metadata:    []byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"),
	}
}

// knock returns nil if a port answers. The config is nil for plaintext.
func knock(address string, config *tls.Config, opening []byte) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if config != nil {
		config.ServerName = harness.PeerName
		conn = tls.Client(conn, config)
	}
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	if _, err := conn.Write(opening); err != nil {
		return err
	}
	_, err = io.ReadFull(conn, make([]byte, 8)) // more than an alert
	return err
}

func TestAClientsCertificateIsNotAPeers(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{Security: fixture.Security(t, harness.MutualTLS)})
	ours := node.Security.Authority // which issues both kinds
	issue := func(authority *harness.Authority, identity harness.Identity) *tls.Config {
		certificate, err := authority.Issue(identity)
		require.NoError(t, err)
		return ours.ClientTLS(certificate)
	}
	peer := []string{harness.PeerName}
	strangers := map[string]*tls.Config{
		"plaintext":                nil,
		"no certificate":           ours.ClientTLS(),
		"the administrator":        ours.ClientTLS(node.Security.Admin),
		"the listener's":           ours.ClientTLS(node.Certificate),
		"a client of that name":    issue(ours, harness.Identity{Name: harness.PeerName}),
		"an expired peer":          issue(ours, harness.Identity{Name: "old", Hosts: peer, Expiry: time.Now().Add(-time.Hour)}),
		"another authority's peer": issue(fixture.Security(t, harness.TLS).Authority, harness.Identity{Name: "other", Hosts: peer}),
	}
	for port, opening := range openings(node.Address) {
		require.NoError(t, knock(node.Address.At(port), ours.ClientTLS(node.PeerCertificate), opening), port)
		for name, config := range strangers {
			err := knock(node.Address.At(port), config, opening)
			require.Error(t, err, "%s at %d", name, port)
			require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "%s at %d", name, port)
		}
	}
	fixture.Eventually(t, func(t require.TestingT) {
		for _, port := range []string{"replication", "raft", "metadata"} {
			require.Regexp(t, `listener=`+port+` .*CN=admin.* is no peer's certificate`, node.Log())
		}
	})

	require.NoError(t, node.Stop())
	require.NoFileExists(t, filepath.Join(node.DataDir, "metadata", "peer.pem"))
	node.Settings["varve.peer.tls.certificate.file"], node.Settings["varve.peer.tls.key.file"] = node.Certificate.File, node.Certificate.KeyFile
	require.ErrorContains(t, node.Start(), "it lacks the DNS name varve-peer")
}

// serialAt is that of the certificate which a port shows.
func serialAt(t require.TestingT, node *harness.Node, port int) string {
	config := node.Security.Authority.ClientTLS(node.PeerCertificate)
	if _, forPeers := openings(node.Address)[port]; forPeers {
		config.ServerName = harness.PeerName
	}
	conn, err := tls.Dial("tcp", node.Address.At(port), config)
	require.NoError(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
}

func TestASecuredClusterReplicatesRotatesAndFailsOver(t *testing.T) {
	t.Parallel()
	security := fixture.Security(t, harness.SASLSSL)
	cluster := fixture.StartCluster(t, 3, harness.Options{Security: security,
		Settings: harness.Settings{"transaction.state.log.num.partitions": "1"}})
	first := cluster.Node(1)
	const partitions = 3
	fixture.CreateTopic(t, first, "orders", partitions, nil)
	producer := fixture.Client(t, first, kgo.SeedBrokers(cluster.Brokers()...), kgo.TransactionalID("relayed"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))
	var written []string
	write := func() { // to every leader, so that markers cross between nodes
		require.NoError(t, producer.BeginTransaction())
		for partition := range int32(partitions) {
			written = append(written, strconv.Itoa(len(written)))
			record := &kgo.Record{Topic: "orders", Partition: partition, Value: []byte(written[len(written)-1])}
			require.NoError(t, producer.ProduceSync(fixture.Context(t), record).FirstErr())
		}
		require.NoError(t, producer.EndTransaction(fixture.Context(t), kgo.TryCommit))
	}
	write()

	for _, node := range cluster.Nodes {
		require.NoError(t, node.RenewCertificates())
	}
	fixture.Eventually(t, func(t require.TestingT) {
		for _, node := range cluster.Nodes {
			a, own, peer := node.Address, node.Certificate, node.PeerCertificate
			for port, want := range map[int]harness.Certificate{a.Kafka: own, a.HTTP: own, a.View: own, a.Replication: peer, a.Raft: peer, a.Metadata: peer} {
				require.Equal(t, want.Pair.Leaf.SerialNumber.String(), serialAt(t, node, port), port)
			}
		}
	})
	write()

	// The others must reach a restarted node anew, with a key file that has broken meanwhile.
	key, err := os.ReadFile(first.PeerCertificate.KeyFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(first.PeerCertificate.KeyFile, key[:len(key)/2], 0o600))
	fixture.Eventually(t, func(t require.TestingT) {
		refused, err := first.Metric("varve_tls_files_refused", `use="peers"`)
		require.NoError(t, err)
		require.EqualValues(t, 1, refused)
	})
	for _, id := range []int32{2, 3} {
		cluster.Node(id).Kill()
		write()
		require.NoError(t, cluster.Node(id).Start())
		fixture.Eventually(t, func(t require.TestingT) {
			status, reasons, err := first.Get("/safe-to-stop")
			require.NoError(t, err)
			require.Equal(t, 200, status, reasons)
		})
	}
	require.Equal(t, 200, visitor{tls: security.ClientTLS()}.status(t, first, "GET", "/safe-to-stop"), "the verdict needs no login")
	left, err := first.Metric("varve_tls_certificate_remaining_seconds", `use="SASL_SSL"`)
	require.NoError(t, err)
	require.InDelta(t, time.Until(first.Certificate.Pair.Leaf.NotAfter).Seconds(), left, harness.Patience.Seconds())

	broker, err := cluster.Add() // which is no voter, and so uses the metadata port
	require.NoError(t, err)
	require.NoError(t, broker.Start())
	fixture.Output(t, "", slices.Concat([]string{"env"}, security.ClientEnv(),
		[]string{fixture.Binary(t), "cluster", "voters", "add", fmt.Sprint(broker.ID), "--yes", "--brokers", broker.Broker()})...)
	var read []string
	consumer := fixture.Client(t, broker, kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for _, record := range fixture.Poll(t, consumer, len(written)) {
		read = append(read, string(record.Value))
	}
	require.ElementsMatch(t, written, read)
}

func TestTLSCanBeTurnedOnInAClusterThatHadNone(t *testing.T) {
	t.Parallel()
	cluster, security := fixture.StartCluster(t, 3, harness.Options{}), fixture.Security(t, harness.TLS)
	fixture.CreateTopic(t, cluster.Node(1), "before", 1, nil)
	cluster.Close()
	added, err := cluster.Add()
	require.NoError(t, err)
	for _, node := range cluster.Nodes {
		node.Security = security
	}
	require.NoError(t, cluster.Start())
	fixture.Output(t, "", fixture.Binary(t), "cluster", "voters", "add", "4", "--yes", "--brokers", added.Broker(), "--tls-ca", security.Authority.File)
	fixture.Eventually(t, func(t require.TestingT) {
		status, reasons, err := cluster.Node(1).Get("/safe-to-stop") // which takes all three other voters
		require.NoError(t, err)
		require.Equal(t, 200, status, reasons)
	})
	cluster.Node(1).Kill()
	fixture.Output(t, "hello\n", fixture.Binary(t), "topic", "produce", "before", "--brokers", added.Broker(), "--tls-ca", security.Authority.File)
}
