package history

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// transactional has, in topic "in", a transaction that commits, one that aborts, one of each whose outcome its producer
// never learnt, and a zombie's. What commits is copied to "out": in vain by one transaction, and then by another.
func transactional() *History {
	in, out := Partition{Topic: "in"}, Partition{Topic: "out"}
	h := &History{Copied: "in", Rests: []Rest{{in, 20, 20}}}
	write := func(t *Transaction, p Partition, copyOf Value, values ...Value) {
		for _, v := range values {
			h.Sends = append(h.Sends, Send{Partition: p, Value: v, Outcome: Succeeded, Offset: int64(v), Transaction: t, CopyOf: copyOf})
		}
	}
	write(&Transaction{Outcome: Succeeded, CommitAsked: 10, Fenced: 11}, in, 0, 1, 2)
	write(&Transaction{Outcome: Failed}, in, 0, 3)
	write(&Transaction{CommitAsked: 20}, in, 0, 4, 5)
	write(&Transaction{CommitAsked: 20}, in, 0, 6, 7)
	write(&Transaction{Fenced: 19, CommitAsked: 20}, in, 0, 8)
	inVain, copying := &Transaction{Outcome: Failed}, &Transaction{Outcome: Succeeded, CommitAsked: 40}
	write(inVain, out, 1, 10)
	for _, v := range []Value{1, 2, 4, 5} {
		write(copying, out, v, 10+v)
	}
	h.Commits = []Commit{{Bookmark: bookmark(30, 2), Transaction: inVain}, {Bookmark: bookmark(40, 6), Transaction: copying}}
	h.Fetched = []Bookmark{bookmark(35, NoCommit), bookmark(50, 6)}
	h.Passes = []*Pass{
		read(Pass{Partition: in, Committed: true, Final: true}, Span{90, 100}, 1, 2, 4, 5),
		read(Pass{Partition: in, Committed: true}, Span{0, 15}, 1, 2),
		read(Pass{Partition: in}, Span{0, 5}, 1, 2, 3),
		read(Pass{Partition: in, Final: true}, Span{90, 100}, 1, 2, 3, 4, 5, 6, 7, 8),
		read(Pass{Partition: out, Committed: true, Final: true}, Span{90, 100}, 11, 12, 14, 15),
		read(Pass{Partition: out, Final: true}, Span{90, 100}, 10, 11, 12, 14, 15),
	}
	h.Ends = []End{{Span: Span{1, 2}, Offset: 9}, {Span: Span{3, 4}, Offset: 3, Stable: true}}
	return h
}

// read gives a pass one poll, in which each value is at the offset of its number.
func read(pass Pass, when Span, values ...Value) *Pass {
	pass.Polls = []Poll{{Span: when}}
	for _, v := range values {
		pass.Polls[0].Records = append(pass.Polls[0].Records, Record{int64(v), v})
	}
	return &pass
}

// reread plants other values in a pass.
func reread(pass int, values ...Value) func(*History) {
	return func(h *History) { h.Passes[pass] = read(*h.Passes[pass], h.Passes[pass].Polls[0].Span, values...) }
}

func sendOf(h *History, value Value) *Send {
	return &h.Sends[slices.IndexFunc(h.Sends, func(s Send) bool { return s.Value == value })]
}

func TestSoundTransactionsHaveNoAnomaly(t *testing.T) {
	require.Empty(t, Check(transactional()).Anomalies)
}

func TestEachPlantedAnomalyOfTransactionsIsCaught(t *testing.T) {
	fetch := func(at, offset int64) func(*History) {
		return func(h *History) { h.Fetched = append(h.Fetched, bookmark(at, offset)) }
	}
	requireCaught(t, transactional, map[string]planted{
		"an aborted record is shown":          {reread(1, 1, 2, 3), []Kind{AbortedRead}},
		"a record is shown too soon":          {reread(1, 1, 2, 4), []Kind{ReadBeforeCommit}},
		"a committed record is hidden once":   {reread(1, 2), []Kind{PollSkip}},
		"half of a commit is missing":         {reread(0, 1, 4, 5), []Kind{PollSkip, Torn}},
		"all of a commit is missing":          {reread(0, 4, 5), []Kind{PollSkip, Lost}},
		"half of an unknown outcome is shown": {reread(0, 1, 2, 4, 5, 6), []Kind{Torn, WrongCopies}},
		"a zombie's record is shown":          {reread(0, 1, 2, 4, 5, 8), []Kind{ZombieCommit, WrongCopies}},
		"an aborted record is lost":           {reread(3, 1, 2, 4, 5, 6, 7, 8), []Kind{PollSkip, Lost}},
		"an aborted offset counts":            {fetch(35, 2), []Kind{WrongCommit}},
		"an offset counts before its commit":  {fetch(35, 6), []Kind{WrongCommit}},
		"a transaction's offset goes back":    {fetch(50, NoCommit), []Kind{WrongCommit}},
		"a zombie is told that it committed":  {func(h *History) { sendOf(h, 1).Transaction.Fenced = 9 }, []Kind{ZombieCommit}},
		"one record is copied for another":    {func(h *History) { sendOf(h, 12).CopyOf = 1 }, []Kind{WrongCopies}},
		"a record is never copied":            {func(h *History) { sendOf(h, 12).CopyOf = 0 }, []Kind{WrongCopies}},
		"an aborted record is copied":         {func(h *History) { sendOf(h, 1).CopyOf = 3 }, []Kind{WrongCopies}},
		"a record is copied twice":            {func(h *History) { sendOf(h, 1).CopyOf = 2 }, []Kind{WrongCopies}},
		"a transaction stays open":            {func(h *History) { h.Rests[0].LastStable = 8 }, []Kind{StuckStable}},
		"the last stable offset falls":        {func(h *History) { h.Ends[0].Stable = true }, []Kind{StableBackwards}},
	})
}
