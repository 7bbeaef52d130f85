package groups

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

const ownHeartbeat, ownSession = "consumer.heartbeat.interval.ms", "consumer.session.timeout.ms"

// alter takes nil to unset.
func (p *peer) alter(name string, value *string, validateOnly bool) int16 {
	change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: value}
	if value == nil {
		change.Op = kmsg.IncrementalAlterConfigOpDelete
	}
	return fixture.Do[*kmsg.IncrementalAlterConfigsResponse](p.t, p.conn, 1, &kmsg.IncrementalAlterConfigsRequest{
		ValidateOnly: validateOnly,
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: p.group, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{change},
		}},
	}).Resources[0].ErrorCode
}

func (p *peer) setting(name string) []any {
	config := fixture.Do[*kmsg.DescribeConfigsResponse](p.t, p.conn, 4, &kmsg.DescribeConfigsRequest{
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: p.group, ConfigNames: []string{name}}},
	}).Resources[0].Configs[0]
	return []any{*config.Value, config.Source}
}

func (p *peer) configuredGroups() []kmsg.ListConfigResourcesResponseConfigResource {
	request := &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeGroupConfig)}}
	return fixture.Do[*kmsg.ListConfigResourcesResponse](p.t, p.conn, 1, request).ConfigResources
}

func TestAGroupHasSettingsOfItsOwn(t *testing.T) {
	t.Parallel()
	settings := quickGroups(1)
	settings["group.consumer.min.session.timeout.ms"] = "100"
	v := venue{node: fixture.Start(t, harness.Options{Settings: settings}), topic: "t"}
	p := v.peerOf(t, "a/b %é")
	requireCode(t, kerr.InvalidConfig, p.alter(ownHeartbeat, new("15001"), false))
	requireCode(t, kerr.InvalidConfig, p.alter("retention.ms", new("1"), false))
	requireCode(t, kerr.InvalidRequest, v.peerOf(t, "").alter(ownHeartbeat, new("70"), false))
	requireCode(t, nil, p.alter(ownHeartbeat, new("70"), true))
	require.Equal(t, []any{"50", kmsg.ConfigSourceStaticBrokerConfig}, p.setting(ownHeartbeat))
	require.Equal(t, []any{"45000", kmsg.ConfigSourceDefaultConfig}, p.setting(ownSession))

	requireCode(t, nil, p.alter(ownHeartbeat, new("70"), false))
	require.NoError(t, v.node.Restart())
	p = v.peerOf(t, p.group)
	require.Equal(t, []any{"70", kmsg.ConfigSourceGroupConfig}, p.setting(ownHeartbeat))
	require.Equal(t, p.group, p.configuredGroups()[0].Name)
	other := v.newGroup(t)
	require.EqualValues(t, 50, other.beat(0, 0).HeartbeatIntervalMillis)

	requireCode(t, nil, p.alter(ownSession, new("100"), false))
	require.EqualValues(t, 70, p.beat(0, 0).HeartbeatIntervalMillis)
	fixture.Eventually(t, func(t require.TestingT) { require.Equal(t, "Empty", p.describeConsumers(1).State) })
	require.Len(t, other.describeConsumers(1).Members, 1)

	requireCode(t, nil, p.alter(ownSession, nil, false))
	requireCode(t, nil, p.alter(ownHeartbeat, nil, false))
	require.Empty(t, p.configuredGroups())
}

func TestAGroupsSettingsAreRestored(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := harness.Options{Store: harness.FolderStore(dir), Settings: quickGroups(1)}
	v := venue{node: fixture.Start(t, options)}
	requireCode(t, nil, v.peerOf(t, "g").alter(ownHeartbeat, new("70"), false))
	fixture.Eventually(t, func(t require.TestingT) {
		catalogs, err := filepath.Glob(filepath.Join(dir, "catalog", "cluster", "*"))
		require.NoError(t, err)
		require.NotEmpty(t, catalogs)
		newest, err := os.ReadFile(catalogs[len(catalogs)-1])
		require.NoError(t, err)
		require.Contains(t, string(newest), ownHeartbeat)
	})
	v.node.Kill()
	v.node = fixture.Start(t, fixture.Restoring(options, 1))
	require.Equal(t, []any{"70", kmsg.ConfigSourceGroupConfig}, v.peerOf(t, "g").setting(ownHeartbeat))
}
