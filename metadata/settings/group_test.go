package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func consumerGroups() ConsumerGroups {
	return ConsumerGroups{
		Assignors:      []string{"range"},
		SessionTimeout: Bounded{9 * time.Second, 2 * time.Second, 10 * time.Second}, HeartbeatInterval: Bounded{time.Second, time.Second, 3 * time.Second},
	}
}

func TestAGroupsOwnSettingsKeepToTheBrokersBounds(t *testing.T) {
	const session, heartbeat = "consumer.session.timeout.ms", "consumer.heartbeat.interval.ms"
	b := &Broker{ConsumerGroups: consumerGroups()}
	own, err := b.CheckGroup(map[string]string{session: " 4000 "})
	require.NoError(t, err)
	require.Equal(t, map[string]string{session: "4000"}, own)
	require.Equal(t, Group{SessionTimeout: 4 * time.Second, HeartbeatInterval: time.Second}, b.Group(own))
	for complaint, overrides := range map[string]map[string]string{
		"10000":          {session: "10001"},
		`"soon"`:         {heartbeat: "soon"},
		"must be below":  {session: "2000", heartbeat: "2000"},
		"has no setting": {"share.session.timeout.ms": "4000"},
	} {
		_, err := b.CheckGroup(overrides)
		require.ErrorIs(t, err, kerr.InvalidConfig)
		require.ErrorContains(t, err, complaint)
	}
	b.ConsumerGroups.SessionTimeout.Min = 5 * time.Second
	require.Equal(t, 5*time.Second, b.Group(own).SessionTimeout)
}

func TestContradictorySettingsOfConsumerGroupsAreRefused(t *testing.T) {
	for complaint, spoil := range map[string]func(*ConsumerGroups){
		"assignors is empty":                     func(c *ConsumerGroups) { c.Assignors = nil },
		"must be below":                          func(c *ConsumerGroups) { c.HeartbeatInterval.Default = time.Minute },
		"group.consumer.min.session.timeout.ms ": func(c *ConsumerGroups) { c.SessionTimeout.Default = time.Minute },
	} {
		c := consumerGroups()
		require.NoError(t, c.check())
		spoil(&c)
		require.ErrorContains(t, c.check(), complaint)
	}
}
