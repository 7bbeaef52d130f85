package consumer

import (
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type namesOnly struct {
	Topics
	names []string
}

func (namesOnly) Version() int64            { return 1 }
func (n namesOnly) Names() iter.Seq[string] { return slices.Values(n.names) }

func TestSightIsAskedBeforeANameIsMatched(t *testing.T) {
	topics := namesOnly{names: []string{"a-open", "a-secret", "b-secret"}}
	var asked []string
	h := Heartbeat{Sight: &Sight{Describes: func(topic string) bool {
		asked = append(asked, topic)
		return topic == "a-open"
	}}}
	require.NoError(t, h.Search("a-.*", topics))
	require.Equal(t, []string{"a-open"}, h.search.topics)
	require.Equal(t, topics.names, asked)
}
