package settings_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"varve/metadata/settings"
)

func load(t *testing.T, flags ...string) *settings.Broker {
	t.Helper()
	b, _, err := settings.Load(settings.Sources{Flags: flags})
	require.NoError(t, err)
	return b
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "s.properties")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func endpoints(b *settings.Broker) map[string]settings.Endpoint {
	byName := map[string]settings.Endpoint{}
	for _, l := range b.Listeners {
		byName[l.Name] = l.Endpoint
	}
	return byName
}

func TestDefaults(t *testing.T) {
	b, warnings, err := settings.Load(settings.Sources{File: file(t, "")})
	require.NoError(t, err)
	require.Empty(t, warnings)
	require.Equal(t, map[string]settings.Endpoint{"PLAINTEXT": {Host: "127.0.0.1", Port: 9092, AdvertisedHost: "127.0.0.1"}}, endpoints(b))
	require.Equal(t, "127.0.0.1:9646", b.Raft.Address())
	require.Equal(t, filepath.Join(b.DataDir, "metadata"), b.MetadataDir)
	require.True(t, b.HoldsPartitions)
	require.True(t, b.FetchFromFollowers)

	topic := load(t).Topic("orders", nil, 1)
	require.True(t, topic.Tiered)
	require.EqualValues(t, 128<<20, topic.SegmentBytes)
	require.EqualValues(t, 7*24*3600*1000, topic.LocalRetentionMs)
}

func TestAKafkaFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	clean, err := os.ReadFile("testdata/kafka.properties")
	require.NoError(t, err)
	for name, save := range map[string]func(string) string{
		"as it is":        func(s string) string { return s },
		"BOM and CRLF":    func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":              func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"stray spaces":    strings.NewReplacer("=", " =\t", "\n", " \u00a0\n  ", ",", " , ").Replace,
		"letter case":     strings.NewReplacer("num.", "Num.", "false", "FALSE", "LogAppendTime", "logappendtime", "PLAINTEXT", "plaintext").Replace,
		"Latin-1 comment": func(s string) string { return "# caf\xe9 \\\n" + s },
		"twice":           func(s string) string { return s + s },
	} {
		t.Run(name, func(t *testing.T) {
			b, warnings, err := settings.Load(settings.Sources{File: file(t, save(string(clean)))})
			require.NoError(t, err)
			require.EqualValues(t, 7, b.NodeID)
			require.Equal(t, "eu-west-1a", b.Rack)
			require.Equal(t, "/var/lib/kafka", b.DataDir)
			require.EqualValues(t, 6, b.NumPartitions)
			require.False(t, b.AutoCreateTopics)
			require.Equal(t, map[string]settings.Endpoint{"PLAINTEXT": {
				Host: "localhost", Port: 19092, AdvertisedHost: "localhost", AdvertisedPort: 29092}}, endpoints(b))
			topic := b.Topic("t", nil, 1)
			require.EqualValues(t, 48*3600*1000, topic.RetentionMs)
			require.True(t, topic.LogAppendTime)
			require.Len(t, warnings, 4)
			for i, about := range []string{"varve.voters", "inter.broker.listener.name", "num.network.threads", "CONTROLLER"} {
				require.Contains(t, warnings[i], about)
			}
		})
	}
}

func TestPrecedence(t *testing.T) {
	path := file(t, "num.partitions=2\nbroker.id=2\nlog.retention.ms=2\nbroker.rack=${HOME}\nlog.roll.ms=5\nlog.roll.hours=9")
	b, warnings, err := settings.Load(settings.Sources{
		Environ: []string{"VARVE_CONFIG=" + path, "VARVE_NUM_PARTITIONS=3", "VARVE_NODE_ID=3", "VARVE_LOG_RETENTION_MINUTES=3",
			"VARVE_DATA_DIR=/data #1,2", "VARVE_STORE=s3://b?region=x", "VARVE_BROKERS=a:1", "VARVE_SERVICE_HOST=10.0.0.1", "HOME=/root"},
		Flags: []string{"num.partitions=9", "num.partitions=4"},
	})
	require.NoError(t, err)
	require.EqualValues(t, 4, b.NumPartitions)
	require.EqualValues(t, 3, b.NodeID)
	require.Equal(t, "${HOME}", b.Rack)
	require.Equal(t, "/data #1,2", b.DataDir)
	require.Equal(t, "s3://b?region=x", b.Store)
	require.EqualValues(t, 180000, b.Topic("t", nil, 1).RetentionMs)
	require.EqualValues(t, 5, b.Topic("t", nil, 1).SegmentMs)
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "VARVE_SERVICE_HOST is ignored")
}

func TestEndlessTimesDoNotOverflow(t *testing.T) {
	b := load(t, "log.retention.hours=-1", "connections.max.idle.ms=-1", "replica.lag.time.max.ms=9223372036854775807")
	require.EqualValues(t, settings.Unlimited, b.Topic("t", nil, 1).RetentionMs)
	require.Greater(t, b.ConnectionsMaxIdle+b.ReplicaLagTimeMax, 100*365*24*time.Hour)
}

func TestRefusals(t *testing.T) {
	for content, want := range map[string]string{
		"\nnum.partition=3":                         `line 2: unknown setting "num.partition"; did you mean num.partitions?`,
		"cache.bytes=1":                             "did you mean varve.cache.bytes?",
		"retention.ms=5":                            "its default on a broker is log.retention.ms",
		"num.partitions=3\n\nNum.Partitions=4":      `line 1) disagrees with num.partitions="4"`,
		"node.id=1\nbroker.id=2":                    "disagrees",
		"log.segment.bytes=1GB":                     "whole number",
		"log.segment.bytes=2147483648":              "between 128 and 2147483647",
		"log.retention.bytes=-99999999999999999999": "must be between",
		"auto.create.topics.enable=yes":             "true or false",
		"log.dirs=/a,/b":                            "exactly one folder",
		`log.dirs="/a"`:                             "quotes",
		`node.id="7"`:                               "quotes",
		"num.partitions=3\t# few":                   "a line of its own",
		"broker.rack=a # zone":                      "a line of its own",
		`log.dirs=C:\temp`:                          "backslash",
		`log.dirs=C:\users`:                         "backslash",
		"n\x00u\x00m\x00":                           "UTF-8",
		"=3":                                        "line 1 is not KEY=VALUE",
		"listeners=SSL://localhost:9093":            "set ssl.keystore.location",
		"listeners=OUTER_SASL://localhost:9093":     "add it to listener.security.protocol.map",
		"listeners=A://localhost:1\nlistener.security.protocol.map=A:SASL_SSL": "listener A is SASL_SSL",
		"authorizer.class.name=x.Y":                     "no plug-ins",
		"super.users=alice":                             "write User:NAME",
		"super.users=User:a,User:b":                     "semicolon",
		"create.topic.policy.class.name=x.Y":            "protection",
		"listener.name.a.ssl.keystore.location=/k":      "not in listeners",
		"security.inter.broker.protocol=SSL":            "protection",
		"varve.bind=10.0.0.1":                           "--insecure",
		"varve.peer.bind=10.0.0.1":                      "--insecure",
		"listeners=PLAINTEXT://:9092":                   "--insecure",
		"varve.bind=0.0.0.0\nvarve.insecure=true":       "--advertise",
		"varve.bind=127.0.0.1:9092":                     "no port",
		"varve.advertise=::":                            "nobody can connect",
		"advertised.listeners=PLAINTEXT://0.0.0.0:9092": "nobody can connect",
		"advertised.listeners=OTHER://h:1":              "not in listeners",
		"varve.http.port=9092":                          "both use port 9092",
		"voters=1=a,2=b":                                "--node-id",
		"node.id=1\nvoters=1=a,1=b":                     "repeats",
		"node.id=1\nvoters=a:9646":                      "ID=HOST",
		"process.roles=broker":                          "--voters",
		"log.local.retention.ms=-1":                     "would keep more",
		"queued.max.request.bytes=1000":                 "at least socket.request.max.bytes",
		strings.Repeat("#\n", 1<<20):                    "no settings file",
	} {
		_, _, err := settings.Load(settings.Sources{File: file(t, content)})
		require.ErrorContains(t, err, want, "%.80q", content)
		require.NotContains(t, err.Error(), "\n")
	}
}

func TestAddresses(t *testing.T) {
	b := load(t, "varve.bind=0.0.0.0", "varve.insecure=true", "varve.peer.bind=10.0.0.5", "node.id=2", "voters=1=[::1]:7,2=h,3@::2",
		"listeners=INNER://:9092,OUTER://:0", "advertised.listeners=INNER://varve:9092,OUTER://localhost:19092")
	require.Equal(t, map[string]settings.Endpoint{
		"INNER": {Host: "0.0.0.0", Port: 9092, AdvertisedHost: "varve", AdvertisedPort: 9092},
		"OUTER": {Host: "0.0.0.0", AdvertisedHost: "localhost", AdvertisedPort: 19092},
	}, endpoints(b))
	require.Equal(t, settings.Endpoint{Host: "0.0.0.0", Port: 9644, AdvertisedHost: "varve"}, b.HTTP)
	require.Equal(t, settings.Endpoint{Host: "10.0.0.5", Port: 9645, AdvertisedHost: "10.0.0.5"}, b.Replication)
	require.Equal(t, []settings.Voter{{ID: 1, Host: "::1", Port: 7}, {ID: 2, Host: "h", Port: 9646}, {ID: 3, Host: "::2", Port: 9646}}, b.Voters)

	require.Equal(t, "[::1]:9092", load(t, "varve.bind=::1").Listeners[0].Address())
	require.Equal(t, "127.0.0.12:5", load(t, "varve.bind=127.0.0.12", "listeners=PLAINTEXT://:5").Listeners[0].Address())
}

func TestAnyValueIsTakenOrRefusedInOneLine(t *testing.T) {
	var names []string
	for _, d := range load(t).Describe(1) {
		names = append(names, d.Name)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[-0-9A:/=@,\[\]* .]{0,12}`)).Draw(t, "value")
		b, _, err := settings.Load(settings.Sources{Flags: []string{rapid.SampledFrom(names).Draw(t, "name") + "=" + text}})
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
		} else {
			require.NotEmpty(t, b.Listeners)
		}
	})
}
