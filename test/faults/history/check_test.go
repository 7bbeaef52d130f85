package history

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// sound has what is legal and looks suspect: a gap in offsets, writes of unknown outcome that landed late or never, a
// consumer that begins again further back, a deposed leader's end offset, and a commit that timed out and landed late.
func sound() *History {
	log := []Record{{0, 10}, {1, 11}, {2, 14}, {5, 12}, {6, 16}}
	return &History{
		Sends: []Send{
			{Producer: "a", Value: 11, Began: 2, Outcome: Succeeded, Offset: 1},
			{Producer: "a", Value: 10, Began: 1, Outcome: Succeeded, Offset: 0},
			{Producer: "a", Value: 12, Began: 3, Outcome: Unknown},
			{Producer: "a", Value: 13, Began: 4, Outcome: Failed},
			{Producer: "a", Value: 14, Began: 5, Outcome: Succeeded, Offset: 2},
			{Producer: "b", Value: 15, Began: 6, Outcome: Unknown},
			{Producer: "b", Value: 16, Began: 7, Outcome: Succeeded, Offset: 6},
		},
		Passes: []*Pass{
			{Consumer: "final", Final: true, Committed: true, Polls: []Poll{{Span{0, 100}, slices.Clone(log)}}},
			{Consumer: "tail", Polls: []Poll{{Span{0, 10}, slices.Clone(log[:2])}, {Span{0, 20}, slices.Clone(log[2:4])}}},
			{Consumer: "tail", From: 1, Polls: []Poll{{Span{0, 30}, slices.Clone(log[1:3])}}},
		},
		Ends: []End{
			{Span: Span{1, 2}, LeaderEpoch: 0, Offset: 2},
			{Span: Span{3, 6}, LeaderEpoch: 1, Offset: 7},
			{Span: Span{4, 7}, LeaderEpoch: 1, Offset: 3},
			{Span: Span{8, 9}, LeaderEpoch: 0, Offset: 2},
			{Span: Span{8, 9}, Partition: Partition{Index: 1}, LeaderEpoch: 1, Offset: 0},
		},
		Commits: []Commit{
			{bookmark(10, 1), Succeeded, nil}, {bookmark(20, 2), Unknown, nil}, {bookmark(30, 3), Succeeded, nil}, {bookmark(40, 6), Failed, nil},
			{bookmark(70, 7), Succeeded, nil},
		},
		Fetched: []Bookmark{bookmark(5, NoCommit), bookmark(15, 1), bookmark(30, 1), bookmark(50, 3), bookmark(60, 2)},
	}
}

func bookmark(at, offset int64) Bookmark {
	return Bookmark{Span: Span{time.Duration(at), time.Duration(at + 1)}, Group: "g", Offset: offset}
}

func TestASoundHistoryHasNoAnomaly(t *testing.T) {
	require.Empty(t, Check(sound()).Anomalies)
}

func TestEachPlantedAnomalyIsCaught(t *testing.T) {
	final := func(h *History) *[]Record { return &h.Passes[0].Polls[0].Records }
	appendToLog := func(value Value) func(*History) {
		return func(h *History) { *final(h) = append(*final(h), Record{7, value}) }
	}
	dropFromLog := func(i int) func(*History) {
		return func(h *History) { *final(h) = slices.Delete(*final(h), i, i+1) }
	}
	end := func(epoch int32) func(*History) {
		return func(h *History) { h.Ends = append(h.Ends, End{Span: Span{10, 11}, LeaderEpoch: epoch, Offset: 6}) }
	}
	fetch := func(offset int64) func(*History) {
		return func(h *History) { h.Fetched = append(h.Fetched, bookmark(50, offset)) }
	}
	requireCaught(t, sound, map[string]planted{
		"a retry is written twice":           {appendToLog(16), []Kind{Duplicate}},
		"a refused write is read":            {appendToLog(13), []Kind{FailedRead}},
		"a value comes from nowhere":         {appendToLog(99), []Kind{EarlyRead}},
		"an acknowledged record is missing":  {dropFromLog(1), []Kind{PollSkip, Lost}},
		"a record that was read is missing":  {dropFromLog(3), []Kind{PollSkip, Lost}},
		"the log's tail is missing":          {dropFromLog(4), []Kind{Unseen}},
		"the end falls under one leader":     {end(1), []Kind{EndBackwards}},
		"the end falls after an election":    {end(2), []Kind{EndBackwards}},
		"the last commit is forgotten":       {fetch(1), []Kind{WrongCommit}},
		"every commit is forgotten":          {fetch(NoCommit), []Kind{WrongCommit}},
		"a refused commit takes effect":      {fetch(6), []Kind{WrongCommit}},
		"a commit shows before it is made":   {fetch(7), []Kind{WrongCommit}},
		"an offset is given to another":      {func(h *History) { (*final(h))[4].Value = 15 }, []Kind{Fork, Lost}},
		"a replica holds another record":     {func(h *History) { h.Passes[1].Polls[1].Records[1].Value = 15 }, []Kind{Fork, Lost}},
		"an acknowledgement is mistaken":     {func(h *History) { h.Sends[6].Offset = 7 }, []Kind{Duplicate}},
		"a value is read before it is sent":  {func(h *History) { h.Sends[0].Began = 15 }, []Kind{EarlyRead}},
		"a value lands in another partition": {func(h *History) { h.Sends[2].Partition.Index = 1 }, []Kind{EarlyRead}},
		"sends are reordered":                {func(h *History) { h.Sends[2].Outcome, h.Sends[2].Offset = Succeeded, 5 }, []Kind{SendBackwards}},
		"a poll repeats a record":            {func(h *History) { h.Passes[1].Polls[1].Records = []Record{{1, 11}} }, []Kind{PollBackwards}},
		"a pass begins too early":            {func(h *History) { h.Passes[2].From = 2 }, []Kind{PollBackwards}},
		"a poll skips a record":              {func(h *History) { h.Passes[1].Polls[1].Records = []Record{{5, 12}} }, []Kind{PollSkip}},
		"a pass begins too late":             {func(h *History) { h.Passes[2].From = 0 }, []Kind{PollSkip}},
		"nothing is read back":               {func(h *History) { h.Passes[0].Final = false }, []Kind{Unseen}},
	})
}

type planted struct {
	plant func(*History)
	want  []Kind
}

func requireCaught(t *testing.T, sound func() *History, cases map[string]planted) {
	for name, planted := range cases {
		t.Run(name, func(t *testing.T) {
			h := sound()
			planted.plant(h)
			anomalies := Check(h).Anomalies
			var kinds []Kind
			for _, anomaly := range anomalies {
				if !slices.Contains(kinds, anomaly.Kind) {
					kinds = append(kinds, anomaly.Kind)
				}
			}
			require.Equal(t, planted.want, kinds, "%v", anomalies)
		})
	}
}
