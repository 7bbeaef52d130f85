//go:build outside

package transactions

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
)

// Java's client takes version 2, which shows in its epoch, and librdkafka the old flow.
func TestOtherClients(t *testing.T) {
	s := newSite(t, 1, nil)
	for name, program := range map[string]struct {
		argv []string
		says string
	}{
		"java": {[]string{"java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", fixture.Tool(t, "java/lib") + "/*", "testdata/Client.java"},
			"epoch 4, 1 producer, listed true\n"},
		"confluent-kafka": {[]string{fixture.Tool(t, "python/bin/python"), "testdata/confluent_client.py"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := s.in(t)
			s.place(name, nil, 1)
			require.Equal(t, program.says, fixture.Output(t, "", append(program.argv, s.Node(1).Broker(), name)...))
			require.Equal(t, []string{"0", "2"}, s.committed(name, 0))
			(&producer{site: s, id: name}).awaitOffset(name, true, 2, nil)
		})
	}
}
