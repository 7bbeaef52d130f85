//go:build outside

package tiers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

var textMiB = flag.Int64("text-mib", 512, "how much text goes through MinIO and back")

const (
	// streamTimeout bounds one pass over all the text.
	streamTimeout = 10 * time.Minute
	// maxLineBytes leaves out the few generated lines that no default producer would send.
	maxLineBytes = 100_000
	seeks        = 8
)

func TestTextComesBackFromMinIOAfterACrash(t *testing.T) {
	const topic = "text"
	size := *textMiB << 20
	minio := fixture.MinIO(t)
	node := fixture.Start(t, harness.Options{Store: minio.Store()})
	// At 2 GiB this is the default, 128 MiB.
	fixture.CreateTopic(t, node, topic, 1, harness.Settings{"segment.bytes": strconv.FormatInt(size/16, 10)})
	partition := fixture.Open(t, node, topic, 0)

	text, written := &numberedLines{source: goSource(t), left: size}, sha256.New()
	kcat(t, io.TeeReader(text, written), io.Discard, "-P", "-b", node.Broker(), "-t", topic, "-X", "enable.idempotence=true")
	require.Equal(t, text.count, partition.Offset(t, fixture.Latest))

	first, last := partition.Find(t, 0).Timestamp, partition.Find(t, fixture.MaxTimestamp).Timestamp
	seekAll := func() (landings []string) {
		for i := range int64(seeks) {
			at := first + (last-first)*i/seeks
			landings = append(landings, fixture.Output(t, "", "kcat", "-C", "-b", node.Broker(), "-t", topic,
				"-o", fmt.Sprintf("s@%d", at), "-c", "1", "-f", "%o %T %s"))
		}
		return landings
	}
	require.Zero(t, partition.Offset(t, fixture.EarliestLocal))
	require.Greater(t, total(node.Segments()), size)
	before := seekAll()
	require.Greater(t, len(slices.Compact(slices.Clone(before))), seeks/2, "the seeks must land apart: %q", before)

	fixture.AlterTopic(t, node, topic, fixture.Evicting())
	for local := total(node.Segments()); local > 0; local = total(node.Segments()) {
		fixture.Eventually(t, func(t require.TestingT) { require.Less(t, total(node.Segments()), local, "local segments must go") })
	}
	objects, err := minio.Objects(t.Context())
	require.NoError(t, err)
	require.Greater(t, total(objects), size)

	node.Kill()
	require.NoError(t, node.Start())
	require.Equal(t, before, seekAll())
	read := sha256.New()
	kcat(t, nil, read, "-C", "-b", node.Broker(), "-t", topic, "-o", "beginning", "-e", "-X", "check.crcs=true", "-X", "queued.min.messages=2000000")
	require.Equal(t, written.Sum(nil), read.Sum(nil), "the SHA-256 of %d lines", text.count)
}

func kcat(t *testing.T, stdin io.Reader, stdout io.Writer, args ...string) {
	var stderr strings.Builder
	cmd := exec.Command("kcat", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	began := time.Now()
	process, err := harness.Spawn(cmd)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), streamTimeout)
	defer cancel()
	err = process.Wait(ctx)
	require.NoError(t, err, stderr.String())
	t.Logf("kcat %s took %s", args[0], time.Since(began).Round(time.Second))
}

// goSource is the lines of Go's own source tree.
func goSource(t *testing.T) [][]byte {
	root, err := filepath.EvalSymlinks(filepath.Join(strings.TrimSpace(fixture.Output(t, "", "go", "env", "GOROOT")), "src"))
	require.NoError(t, err)
	var lines [][]byte
	for _, file := range slices.Sorted(maps.Keys(harness.Files(root))) {
		if filepath.Ext(file) == ".go" {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			lines = slices.AppendSeq(lines, bytes.SplitSeq(text, []byte("\n")))
		}
	}
	require.NotEmpty(t, lines)
	return slices.DeleteFunc(lines, func(line []byte) bool { return len(line) == 0 || len(line) > maxLineBytes })
}

// numberedLines repeats its source until a size is reached. A number before each line makes every one distinct.
type numberedLines struct {
	source      [][]byte
	left, count int64
	ready       bytes.Buffer
}

func (n *numberedLines) Read(p []byte) (int, error) {
	for n.left > 0 && n.ready.Len() < len(p) {
		line := append(strconv.AppendInt(n.ready.AvailableBuffer(), n.count, 10), ' ')
		line = append(append(line, n.source[n.count%int64(len(n.source))]...), '\n')
		n.ready.Write(line)
		n.left -= int64(len(line))
		n.count++
	}
	return n.ready.Read(p)
}
