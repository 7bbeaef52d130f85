package txn

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/shard/shardtest"
	"varve/wire/kafka"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// script runs commands, in which a producer is written ID/EPOCH and a partition is a topic's name.
type script struct {
	*world
	said []string // in answer to the present command
}

func TestScripts(t *testing.T) {
	shardtest.RunScripts(t, *update, func(t *testing.T) func(string) []string {
		s := &script{world: newWorld(t)}
		s.onAppend = func(r status) { s.say("log: %s %s %s %v", r.id, r.phase, showProducer(r.producer), r.partitions) }
		s.onOwed = func(r status) { s.say("owed: %+v", r.markers(s.epoch)) }
		return func(line string) []string {
			s.said = nil
			s.do(strings.Fields(line))
			s.pass(0)
			return s.said
		}
	})
}

func (s *script) say(format string, args ...any) {
	s.said = append(s.said, fmt.Sprintf(format, args...))
}

func (s *script) do(words []string) {
	verb, args := words[0], words[1:]
	granted := func(g grant) {
		s.say("%s: %s %s", strings.Join(words, " "), showError(g.err), showProducer(g.producer))
	}
	switch verb {
	case "init": // ID TIMEOUT [PRODUCER]
		r := Init{ID: args[0], Timeout: s.duration(args[1]), Was: NoProducer()}
		if len(args) > 2 {
			r.Was = s.producer(args[2])
		}
		s.initProducer(r, granted)
	case "commit", "abort": // ID PRODUCER [bump]
		s.end(End{ID: args[0], Producer: s.producer(args[1]), Commit: verb == "commit", Bump: slices.Contains(args, "bump")}, granted)
	case "add", "verify": // ID PRODUCER TOPIC...
		r := Add{ID: args[0], Producer: s.producer(args[1]), VerifyOnly: verb == "verify"}
		for _, topic := range args[2:] {
			r.Partitions = append(r.Partitions, Partition{Topic: topic})
		}
		s.add(r, func(outcomes []error) {
			for i, err := range outcomes {
				s.say("%s %s: %s", verb, args[2+i], showError(err))
			}
		})
	case "markers":
		s.finish(0)
	case "wait":
		s.pass(s.duration(args[0]))
	case "age": // ID EPOCH
		s.age(args[0], int16(s.number(args[1])))
	case "limits": // IDS RECORD-BYTES WAITERS
		s.machine.limits = limits{s.number(args[0]), s.number(args[1]), s.number(args[2])}
	case "hold":
		s.holding = true
	case "refuse":
		s.refusal = kerr.NotEnoughReplicas
	case "heal":
		s.holding, s.refusal = false, nil
		s.step(func() {})
	case "reload": // KEEP
		s.holding = false
		s.reload(s.number(args[0]))
	default:
		require.Fail(s.t, "unknown verb", verb)
	}
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return n
}

func (s *script) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return d
}

func (s *script) producer(text string) kafka.Producer {
	id, epoch, _ := strings.Cut(text, "/")
	return kafka.Producer{ID: int64(s.number(id)), Epoch: int16(s.number(epoch))}
}

func showProducer(p kafka.Producer) string { return fmt.Sprintf("%d/%d", p.ID, p.Epoch) }

func showError(err error) string {
	if err == nil {
		return "ok"
	}
	return kerr.TypedErrorForCode(kafka.Code(err)).Message
}
