//go:build outside

package apps

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

// A file is copied to a topic exactly once, and from there to another file at least once, which is all that the sink
// promises. The worker keeps nothing on disk, so the second run has only Varve to tell it its connectors and offsets.
func TestConnectResumesAfterItsWorkerIsKilled(t *testing.T) {
	t.Parallel()
	varve := connect(t, startVarve(t).Brokers())
	address, err := harness.NewAddress()
	require.NoError(t, err)
	url := "http://" + address.At(address.HTTP)
	const text = "org.apache.kafka.connect.storage.StringConverter"
	worker := startProgram(t, "org.apache.kafka.connect.cli.ConnectDistributed", properties(harness.Settings{
		"bootstrap.servers": strings.Join(varve.brokers, ","), "listeners": url, "group.id": "workers",
		"config.storage.topic": "connect-configs", "offset.storage.topic": "connect-offsets", "status.storage.topic": "connect-status",
		"key.converter": text, "value.converter": text, "exactly.once.source.support": "enabled",
		"plugin.path": installFileConnectors(t), "plugin.discovery": "service_load",
		"offset.flush.interval.ms": "1000", "consumer.session.timeout.ms": "10000", "consumer.isolation.level": "read_committed",
	}))
	source, sink := &journal{t: t, path: filepath.Join(t.TempDir(), "in.txt")}, filepath.Join(t.TempDir(), "out.txt")
	source.add(1000)
	connectors := map[string]harness.Settings{
		"source": {
			"connector.class": "FileStreamSource", "file": source.path, "topic": "lines", "exactly.once.support": "required",
			"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "3",
		},
		"sink": {"connector.class": "FileStreamSink", "file": sink, "topics": "lines"},
	}
	worker.await("the connectors are accepted", func(t require.TestingT) {
		for name, settings := range connectors {
			call(t, http.MethodPut, url+"/connectors/"+name+"/config", settings)
		}
	})
	sunk := func(t require.TestingT) []string {
		written, err := os.ReadFile(sink)
		require.NoError(t, err)
		return strings.Fields(string(written))
	}
	worker.await("the sink has committed the first lines", func(t require.TestingT) {
		require.Equal(t, source.lines, sunk(t))
		records := varve.read(t, "lines")
		require.Greater(t, varve.committed(t, "connect-sink", "lines")[0], records[len(records)-1].Offset)
	})
	safe := len(source.lines)

	worker.await("more lines are on their way", func(t require.TestingT) {
		source.add(100)
		require.Greater(t, len(sunk(t)), safe)
	})
	worker.Kill()
	before := sunk(t)
	require.Equal(t, source.lines[:len(before)], before)
	source.add(1000)
	worker.start()

	var copied, after []string
	worker.await("the sink has the last line", func(t require.TestingT) {
		after = sunk(t)[len(before):]
		require.Contains(t, after, source.lines[len(source.lines)-1])
		copied = values(varve.read(t, "lines"))
	})
	require.Equal(t, source.lines, copied)
	resumed := len(source.lines) - len(after)
	require.GreaterOrEqual(t, resumed, safe, "the sink repeated lines that it had committed")
	require.LessOrEqual(t, resumed, len(before), "the sink skipped lines")
	require.Equal(t, source.lines[resumed:], after)
	worker.await("the tasks are reported as running", func(t require.TestingT) {
		for name := range connectors {
			var status struct{ Tasks []struct{ State string } }
			require.NoError(t, json.Unmarshal(call(t, http.MethodGet, url+"/connectors/"+name+"/status", nil), &status))
			require.Equal(t, []struct{ State string }{{"RUNNING"}}, status.Tasks, name)
		}
	})
	t.Logf("of %d lines the sink had %d at the kill, and resumed after %d", len(source.lines), len(before), resumed)
}

// installFileConnectors returns a plugin path with the connectors and the client library that they were built for.
func installFileConnectors(t *testing.T) string {
	plugin := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.Mkdir(plugin, 0o755))
	for _, pattern := range []string{"connect-file-*.jar", "kafka-clients-*.jar"} {
		jars, err := filepath.Glob(filepath.Join(fixture.Tool(t, "connectors/lib"), pattern))
		require.NoError(t, err)
		require.Len(t, jars, 1, pattern)
		require.NoError(t, os.Symlink(jars[0], filepath.Join(plugin, filepath.Base(jars[0]))))
	}
	return filepath.Dir(plugin)
}

// journal is a file that grows by numbered lines.
type journal struct {
	t     *testing.T
	path  string
	lines []string
}

func (j *journal) add(count int) {
	file, err := os.OpenFile(j.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	require.NoError(j.t, err)
	defer file.Close()
	for range count {
		j.lines = append(j.lines, fmt.Sprint("line-", len(j.lines)))
	}
	_, err = file.WriteString(strings.Join(j.lines[len(j.lines)-count:], "\n") + "\n")
	require.NoError(j.t, err)
}

// call sends a request to a worker's REST API, which must succeed, and returns the reply.
func call(t require.TestingT, method, url string, settings harness.Settings) []byte {
	var body bytes.Buffer
	if settings != nil {
		require.NoError(t, json.NewEncoder(&body).Encode(settings))
	}
	request, err := http.NewRequest(method, url, &body)
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: harness.Patience}
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, http.StatusMultipleChoices, "%s", reply)
	return reply
}
