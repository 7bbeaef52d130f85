package metadata

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/metadata/model"
)

// relayPulse accepts a voter's connection and passes it on, until the voter has had its answer.
func relayPulse(t *testing.T, front net.Listener, to string) net.Conn {
	voter, err := front.Accept()
	require.NoError(t, err)
	watched, err := net.Dial("tcp", to)
	require.NoError(t, err)
	t.Cleanup(func() { _ = watched.Close() })
	go func() { _, _ = io.Copy(watched, voter) }()
	for range 3 {
		reply := make([]byte, 4096)
		size, err := watched.Read(reply)
		require.NoError(t, err)
		_, err = voter.Write(reply[:size])
		require.NoError(t, err)
	}
	return voter
}

// The broker renews its lease all along, so only the two signs can end its liveness.
func TestLivenessEndsEarlyOnlyOnBothSigns(t *testing.T) {
	t.Parallel()
	voter := newNode(t, 1).start()
	front, err := net.Listen("tcp", freeAddress())
	require.NoError(t, err)
	broker := voter.newcomer(2)
	broker.config.Raft.Advertise = front.Addr().String()
	live := broker.start().Image().Live(2).Revision

	require.NoError(t, relayPulse(t, front, broker.config.Raft.Bind).Close())
	second := relayPulse(t, front, broker.config.Raft.Bind)
	require.NoError(t, front.Close())
	require.NoError(t, voter.Sync(testContext(t)))
	require.Equal(t, live, voter.Image().Live(2).Revision)

	require.NoError(t, second.Close())
	voter.await(func(image *model.Image) bool { return image.Live(2) != nil && image.Live(2).Revision > live })
}
