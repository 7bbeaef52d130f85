package settings_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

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

func TestDefaults(t *testing.T) {
	b, warnings, err := settings.Load(settings.Sources{File: file(t, "")})
	require.NoError(t, err)
	require.Empty(t, warnings)
	require.Equal(t, []settings.Listener{{Name: "PLAINTEXT", Endpoint: settings.Endpoint{Host: "127.0.0.1", Port: 9092, AdvertisedHost: "127.0.0.1"}}}, b.Listeners)
	require.Equal(t, "127.0.0.1:9646", b.Raft.Address())
	require.Equal(t, filepath.Join(b.DataDir, "metadata"), b.MetadataDir)
	require.True(t, b.HoldsPartitions)
	require.True(t, b.FetchFromFollowers)

	topic := load(t).Topic("orders", nil, 1)
	require.True(t, topic.Tiered)
	require.EqualValues(t, 128<<20, topic.SegmentBytes)
	require.EqualValues(t, 7*24*3600*1000, topic.LocalRetentionMs)
}
