package badinput

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

// requireRefusesToStart requires a failing exit and a single line, which holds every mention.
func requireRefusesToStart(t *testing.T, node *harness.Node, mentions ...string) {
	t.Helper()
	require.NoError(t, node.Launch())
	require.EqualError(t, node.Wait(fixture.Context(t)), "exit status 1")
	said := strings.TrimSuffix(node.Log(), "\n")
	require.NotContains(t, said, "\n", "it must say one line")
	for _, mention := range mentions {
		require.Contains(t, said, mention)
	}
}

func TestASecondProcessOnADataFolderIsRefused(t *testing.T) {
	t.Parallel()
	first, bystander := startBeside(t, "locked", 1)
	bystander.run(t, "and the first goes on", func(t *testing.T) {
		second := fixture.Prepare(t, harness.Options{})
		second.DataDir = first.DataDir
		requireRefusesToStart(t, second, first.DataDir, "--data-dir")
	})
}

func TestABusyPortIsNamedWithItsSetting(t *testing.T) {
	t.Parallel()
	for setting, port := range map[string]func(harness.Address) int{
		"varve.kafka.port": func(a harness.Address) int { return a.Kafka },
		"varve.http.port":  func(a harness.Address) int { return a.HTTP },
	} {
		t.Run(setting, func(t *testing.T) {
			node := fixture.Prepare(t, harness.Options{})
			address := node.Address.At(port(node.Address))
			occupant, err := net.Listen("tcp", address)
			require.NoError(t, err)
			defer occupant.Close()
			requireRefusesToStart(t, node, address, setting)

			require.NoError(t, occupant.Close())
			require.NoError(t, node.Start(), "the failed start must leave a usable data folder")
		})
	}
}

func TestAMistakeInTheSettingsEndsTheStart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "server.properties")
	require.NoError(t, os.WriteFile(file, []byte("# saved on Windows\r\nnum.partitons=3\r\n"), 0o644))
	endpoint := "endpoint=" + fixture.Bucket(t).Endpoint()

	for name, c := range map[string]struct{ flags, mentions []string }{
		"mistyped name":      {[]string{"--set", "log.retention.hour=1"}, []string{"log.retention.hour", "log.retention.hours"}},
		"mistyped value":     {[]string{"--set", "num.partitions=many"}, []string{"num.partitions", "many"}},
		"out of range":       {[]string{"--set", "num.partitions=0"}, []string{"num.partitions", "1"}},
		"no value":           {[]string{"--set", "num.partitions"}, []string{"num.partitions", "="}},
		"mistyped in a file": {[]string{"--config", file}, []string{file, "num.partitons", "num.partitions"}},
		"missing file":       {[]string{"--config", file + ".gone"}, []string{file + ".gone"}},
		"mistyped flag":      {[]string{"--stor", "x"}, []string{"--stor"}},
		"store: scheme":      {[]string{"--store", "s4://varve?" + endpoint}, []string{"file://", "s3://"}},
		"store: no bucket":   {[]string{"--store", "s3://?" + endpoint}, []string{"bucket"}},
		"store: parameter":   {[]string{"--store", "s3://varve?regoin=x&" + endpoint}, []string{"regoin", "region"}},
		"store: relative":    {[]string{"--store", "file://relative/folder"}, []string{"file:///"}},
		"store: a file":      {[]string{"--store", harness.FolderStore(file)}, []string{file}},
	} {
		t.Run(name, func(t *testing.T) {
			requireRefusesToStart(t, fixture.Prepare(t, harness.Options{Flags: c.flags}), c.mentions...)
		})
	}

	t.Run("store: a password that must not be echoed", func(t *testing.T) {
		node := fixture.Prepare(t, harness.Options{Store: "s3://user:hunter2@varve?" + endpoint})
		requireRefusesToStart(t, node, "credentials")
		require.NotContains(t, node.Log(), "hunter2")
	})
}
