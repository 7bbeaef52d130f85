//go:build outside

package groups

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

// programFleet is consumers in one process of another language. It obeys the lines `start NAME PROTOCOL` and
// `stop NAME`, and prints `EVENT NAME PARTITION OFFSET`. Any other line that it prints is a remark.
type programFleet struct {
	t        *testing.T
	commands io.Writer

	mu      sync.Mutex
	remarks []string
}

func launchProgram(t *testing.T, tally *tally, argv ...string) *programFleet {
	output, outputEnd, err := os.Pipe()
	require.NoError(t, err)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = harness.Environ(), outputEnd, outputEnd
	f := &programFleet{t: t}
	f.commands, err = cmd.StdinPipe()
	require.NoError(t, err)
	process, err := harness.Spawn(cmd)
	require.NoError(t, err)
	require.NoError(t, outputEnd.Close())
	var reading sync.WaitGroup
	reading.Go(func() { f.listen(output, tally) })
	t.Cleanup(func() {
		process.Kill()
		reading.Wait()
		require.NoError(t, output.Close())
		if t.Failed() {
			t.Log(f.said())
		}
	})
	return f
}

func (f *programFleet) listen(output io.Reader, tally *tally) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var event, name string
		var partition int32
		var offset int64
		if _, err := fmt.Sscan(lines.Text(), &event, &name, &partition, &offset); err == nil {
			tally.note(event, name, partition, offset)
			continue
		}
		f.mu.Lock()
		f.remarks = append(f.remarks, lines.Text())
		f.mu.Unlock()
	}
}

func (f *programFleet) said() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.remarks, "\n")
}

func (f *programFleet) command(words ...any) {
	_, err := fmt.Fprintln(f.commands, words...)
	require.NoError(f.t, err)
}

func (f *programFleet) start(name, protocol string) { f.command("start", name, protocol) }
func (f *programFleet) stop(name string)            { f.command("stop", name) }

// Afterwards Kafka's own classes read each record of the offsets topic, and must write the same bytes for it.
func TestJavaMigratesBothWaysAndKafkaReadsTheRecords(t *testing.T) {
	t.Parallel()
	var java *programFleet
	requireMigration(t, func(brokers []string, tally *tally) fleet {
		java = launchProgram(t, tally, fixture.Java(t, "testdata/Fleet.java", strings.Join(brokers, ","), fleetName)...)
		return java
	})
	java.command("check")
	fixture.Eventually(t, func(t require.TestingT) { require.Contains(t, java.said(), "checked") })
	require.Contains(t, java.said(), "checked: kinds [1, 2, 3, 5, 6, 7, 8, 16], differing []")
}

func TestConfluentKafkaMigratesBothWays(t *testing.T) {
	t.Parallel()
	requireMigration(t, func(brokers []string, tally *tally) fleet {
		return launchProgram(t, tally, fixture.Tool(t, "python/bin/python"), "testdata/fleet.py", strings.Join(brokers, ","), fleetName)
	})
}
