package audit

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"varve/metadata/settings"
)

func TestAFloodIsCountedAndHidesNoOtherKindOfEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log, err := New(settings.Audit{}, slog.New(slog.NewTextHandler(&out, nil)), noop.Meter{})
		require.NoError(t, err)
		defer log.Close()
		deny := func() { log.Denied(Actor{Principal: "User:a"}, "Produce", "WRITE", "TOPIC", "t") }
		for range burstLines {
			deny()
		}
		require.Zero(t, testing.AllocsPerRun(99, deny))
		log.Changed(Actor{ClientID: "x\nevent=login " + strings.Repeat("é", 10_000)}, "CreateTopics", "t", "ok")
		<-time.After(droppedInterval + time.Second)
		synctest.Wait()
		deny()

		lines := strings.Split(strings.TrimSpace(out.String()), "\n")[burstLines:]
		require.Len(t, lines, 3)
		require.Contains(t, lines[0], `event=change principal="" host="" listener="" client_id="x\nevent=login é`)
		require.Less(t, len(lines[0]), 2*maxTextBytes)
		require.Contains(t, lines[1], "event=dropped kind=denied count=100")
		require.Contains(t, lines[2], "event=denied")
	})
}

func TestAFullFileIsSetAside(t *testing.T) {
	config := settings.Audit{File: filepath.Join(t.TempDir(), "audit.log"), FileMiB: 1, Files: 1}
	log, err := New(config, slog.New(slog.DiscardHandler), noop.Meter{})
	require.NoError(t, err)
	for range 300 {
		log.Changed(Actor{}, "CreateACLs", strings.Repeat("x", maxDetailBytes), "ok")
	}
	log.Close()
	files, err := os.ReadDir(filepath.Dir(config.File))
	require.NoError(t, err)
	require.Len(t, files, 2)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		require.LessOrEqual(t, info.Size(), int64(1<<20))
		require.EqualValues(t, 0o600, info.Mode())
	}

	config.File = filepath.Join(config.File, "below-a-file")
	_, err = New(config, slog.New(slog.DiscardHandler), noop.Meter{})
	require.ErrorContains(t, err, "cannot write varve.audit.file")
}
