package replay

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/kafka"
)

type finding struct {
	Kind, Object, Topic string
	Partition           int32
	Start, End          int64
}

type verdict struct {
	Damage, Orphans          []finding
	Live, Garbage, Undecided struct{ Objects int }
}

func (s *site) verify(t require.TestingT, status int, args ...string) (v verdict) {
	outcome := s.run(append([]string{"verify", "--json"}, args...)...)
	require.Equal(t, status, outcome.Status, outcome)
	require.NoError(t, json.Unmarshal([]byte(outcome.Stdout), &v))
	return v
}

func (s *site) objects(args ...string) (objects []span) {
	for line := range strings.Lines(s.output(append([]string{"ls", "--objects", "--json"}, args...)...)) {
		objects = append(objects, span{})
		require.NoError(s.t, json.Unmarshal([]byte(line), &objects[len(objects)-1]))
	}
	return objects
}

func TestTheVerbsNeedNoBroker(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := newSite(t, harness.FolderStore(dir), nil)
	id := fixture.CreateTopic(t, s.node, "orders", 3, nil)
	for from := 0; from < 30; from += 10 {
		s.archive(s.numbered("orders", 1, from, from+10)...)
	}
	s.archive(s.numbered("orders", 0, 100, 102)...)
	fixture.CreateTopic(t, s.node, "odd", 1, nil)
	s.archive(&kgo.Record{Topic: "odd", Key: []byte("k"), Value: []byte("\xff\x00\x1b[2J"), Timestamp: s.base,
		Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("\u009b")}, {Key: "\xfe"}}})
	s.transactions("odd")
	consumed := fixture.Output(t, "", fixture.Binary(t), "topic", "consume", "odd", "--json", "--brokers", s.node.Broker())
	require.NoError(t, s.node.Stop())
	stamp := func(n int) string { return s.timeOf(n).UTC().Format(time.RFC3339) }

	t.Run("ls", func(t *testing.T) {
		require.Regexp(t, `(?m)^orders +\S{22} +3 +32 +\d+ B +`+stamp(101)+`$`, s.output("ls"))
		require.Regexp(t, `(?m)^1 +0-29 +\d+ B +`+stamp(29)+`\n2 +- +0 B +-$`, s.output("ls", "orders"))
		objects := s.objects("orders", "-p", "1", "--from", "12", "--until", stamp(13))
		require.Len(t, objects, 1)
		require.FileExists(t, filepath.Join(dir, objects[0].Object))
		require.True(t, objects[0].Start <= 12 && 12 < objects[0].End)
	})

	t.Run("cat", func(t *testing.T) {
		for args, want := range map[string][]string{
			"orders":                          append(numbers(100, 102), numbers(0, 30)...),
			"orders -n 3":                     {"v100", "v101", "v0"},
			"orders -p 1 --from 7 --until 23": numbers(7, 23),
			"orders --from " + stamp(15) + " --until " + stamp(101): append(numbers(100, 101), numbers(15, 30)...),
			"orders --from 1m":           nil,
			"odd --from 1":               {"first", "second"},
			"odd --from 1 --uncommitted": {"first", "aborted", "second"},
		} {
			require.Equal(t, strings.Join(append(want, ""), "\n"), s.output(strings.Fields("cat "+args)...), args)
		}
		require.Equal(t, "k=\xff\x00\x1b[2J\n", s.output("cat", "odd", "-n", "1", "--key-separator", "="))
		lines := s.output("cat", "odd", "--json")
		require.Equal(t, consumed, lines)
		require.True(t, strings.HasPrefix(lines, fmt.Sprintf(`{"headers":[{"key":"h","value":"\u009b"},{"key_base64":"/g==","value":null}],`+
			`"key":"k","offset":0,"partition":0,"timestamp":%d,"value_base64":"/wAbWzJK"}`, s.base.UnixMilli())), lines)
	})

	t.Run("mistakes", func(t *testing.T) {
		for args, want := range map[string]string{
			"cat order":                     `no topic "order"`,
			"cat orders -p 3":               "has partitions 0 to 2, not 3",
			"cat orders --from noon":        "--from takes start, end",
			"cat orders --from 5 --until 4": "lies after",
			"verify -p 1":                   "--partition needs a topic",
			"verify --store " + harness.FolderStore(filepath.Join(dir, "typo")): "holds no archive",
		} {
			outcome := s.run(strings.Fields(args)...)
			require.Equal(t, 1, outcome.Status, args)
			require.Contains(t, outcome.Stderr, want)
		}
	})

	t.Run("verify", func(t *testing.T) {
		require.Contains(t, s.output("verify"), "No damage, and 0 orphans.")
		objects := s.objects("orders")
		lost, flipped := objects[0], objects[len(objects)-1]
		orphan := "segments/AAAAAAAAAAAAAAAAAAAAAQ/0/" + filepath.Base(lost.Object)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, orphan)), 0o750))
		require.NoError(t, os.WriteFile(filepath.Join(dir, orphan), nil, 0o600))
		require.Equal(t, []finding{{Kind: "orphan", Object: orphan}}, s.verify(t, 0).Orphans)

		require.NoError(t, os.Remove(filepath.Join(dir, lost.Object)))
		flip(t, filepath.Join(dir, flipped.Object))
		require.Equal(t, []finding{
			{"missing", lost.Object, "orders", 0, lost.Start, lost.End},
			{"checksum", flipped.Object, "orders", 1, flipped.Start, flipped.End},
		}, s.verify(t, 1).Damage)
		require.Contains(t, s.run("verify", "orders").Stdout, "missing in orders/0, offsets 0-1: "+lost.Object)
		require.Empty(t, s.verify(t, 0, "odd").Damage)

		outcome := s.run("cat", "orders", "-p", "1")
		require.Equal(t, numbers(0, int(flipped.Start)), strings.Fields(outcome.Stdout))
		require.Equal(t, 1, outcome.Status)
		require.Contains(t, outcome.Stderr, flipped.Object)
	})

	t.Run("without the catalog", func(t *testing.T) {
		catalogs, err := filepath.Glob(filepath.Join(dir, "catalog", "cluster", "*"))
		require.NoError(t, err)
		flip(t, catalogs[len(catalogs)-1])
		require.Contains(t, s.run("cat", "orders").Stderr, "name the topic by the id")
		topic := kafka.TopicID(id).String()
		require.Contains(t, s.run("ls").Stdout, topic)
		require.Equal(t, "v0\n", s.output("cat", topic, "-p", "1", "-n", "1"))
		require.Contains(t, s.verify(t, 1).Damage[0].Object, "catalog/cluster/")
	})
}

func flip(t *testing.T, file string) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	data[70] ^= 1
	require.NoError(t, os.WriteFile(file, data, 0o600))
}
