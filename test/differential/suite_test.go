//go:build outside

package differential

import (
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"varve/test/fixture"
)

const (
	manual = "../../docs/compatibility.md"
	// concurrentScripts hides the time that scripts spend waiting.
	concurrentScripts = 6
	// maxReported ends the comparison of a script, since its later differences mostly follow from the earlier ones.
	maxReported = 20
	// firstProduce is the oldest version of Produce that is served. Older ones are advertised all the same.
	firstProduce = 3
)

var history = flag.Int("history", 3, "how many requests to show before a script's first difference")

// script is played once for each version of the requests that it is about: first with the newest of each, then with the
// one before, and so on. Every other request goes at its newest version.
type script struct {
	name  string
	play  func(*client)
	about []kmsg.Key
	// alone is for a script that changes the whole broker. It must put things back.
	alone bool
}

type apiVersion struct {
	key     kmsg.Key
	version int16
}

type suite struct {
	kafka, varve *broker
	listed       *listing
	began        time.Time

	mu       sync.Mutex
	compared []step // Varve's side, without the decoded replies
	unlisted map[difference][]int16
}

func TestVarveAnswersAsKafkaDoes(t *testing.T) {
	page, err := os.ReadFile(manual)
	require.NoError(t, err)
	s := &suite{began: time.Now(), unlisted: map[difference][]int16{}}
	s.listed, err = parseListing(string(page))
	require.NoError(t, err)
	s.kafka, s.varve = startBrokers(t)
	for _, b := range []*broker{s.kafka, s.varve} {
		s.client(t, b, "suite", s.versions(nil, 0)).warmUp()
	}

	for _, alone := range []bool{false, true} {
		var playing errgroup.Group
		if playing.SetLimit(concurrentScripts); alone {
			playing.SetLimit(1)
		}
		for _, sc := range slices.DeleteFunc(scripts(), func(sc script) bool { return sc.alone != alone }) {
			for round := range s.rounds(sc) {
				playing.Go(func() error {
					name := fmt.Sprintf("%s-%d", sc.name, round)
					t.Run(name, func(t *testing.T) { s.playBoth(t, name, sc.play, s.versions(sc.about, round)) })
					return nil
				})
			}
		}
		require.NoError(t, playing.Wait())
	}
	s.reportUnlisted(t)
	t.Run("every advertised version was compared", s.checkCoverage)
	t.Run("every listed difference occurred", func(t *testing.T) {
		for _, part := range s.listed.stale() {
			t.Errorf("%s lists what did not occur: %s", manual, part)
		}
	})
	t.Run("the Java client decodes every reply", s.checkJavaDecodes)
}

func (s *suite) oldest(key kmsg.Key) int16 {
	if key == kmsg.Produce {
		return firstProduce
	}
	return s.varve.advertised[key].MinVersion
}

func (s *suite) rounds(sc script) int16 {
	rounds := int16(1)
	for _, key := range sc.about {
		rounds = max(rounds, s.varve.advertised[key].MaxVersion-s.oldest(key)+1)
	}
	return rounds
}

func (s *suite) versions(about []kmsg.Key, round int16) map[kmsg.Key]int16 {
	versions := map[kmsg.Key]int16{}
	for key, api := range s.varve.advertised {
		versions[key] = api.MaxVersion
	}
	for _, key := range about {
		versions[key] = max(versions[key]-round, s.oldest(key))
	}
	return versions
}

func (s *suite) client(t *testing.T, b *broker, name string, versions map[kmsg.Key]int16) *client {
	c := &client{
		t: t, broker: b, address: b.address, versions: maps.Clone(versions), aliases: aliases{},
		prefix: strconv.FormatInt(s.began.Unix(), 36) + "-" + name + "-", past: s.began.Add(-time.Hour).UnixMilli(),
	}
	c.conn = c.dial()
	return c
}

func (s *suite) playBoth(t *testing.T, name string, play func(*client), versions map[kmsg.Key]int16) {
	kafka, varve := s.client(t, s.kafka, name, versions), s.client(t, s.varve, name, versions)
	// What was recorded is compared even if a script gets stuck, since an earlier difference is the likely cause.
	defer func() { s.compare(t, kafka.transcript, varve.transcript) }()
	play(kafka)
	play(varve)
	require.Len(t, varve.transcript, len(kafka.transcript), "the number of requests")
}

func (s *suite) compare(t *testing.T, kafka, varve []step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	differed := 0
	for i := range min(len(kafka), len(varve)) {
		k, v := kafka[i], varve[i]
		if k.when != v.when || k.key != v.key || k.version != v.version {
			t.Errorf("the script went on with %q for Kafka and with %q for Varve", k.when, v.when)
			return
		}
		for _, d := range slices.DeleteFunc(differences(k, v), s.listed.excuses) {
			if differed == 0 {
				t.Errorf("%s; the last requests to Varve were:\n%s", d, gists(varve[max(0, i-*history):i+1]))
			}
			s.unlisted[d], differed = append(s.unlisted[d], k.version), differed+1
		}
		if differed > maxReported {
			t.Errorf("the script was compared only as far as %q", k.when)
			return
		}
		v.reply, v.gist = nil, nil
		s.compared = append(s.compared, v)
	}
}

func gists(steps []step) string {
	var lines []string
	for _, st := range steps {
		lines = append(lines, st.gist())
	}
	return strings.Join(lines, "\n")
}

func (s *suite) reportUnlisted(t *testing.T) {
	var lines []string
	for d, versions := range s.unlisted {
		slices.Sort(versions)
		lines = append(lines, fmt.Sprintf("%s, at versions %d", d, slices.Compact(versions)))
	}
	if slices.Sort(lines); len(lines) > 0 {
		t.Errorf("%s does not list these differences:\n%s", manual, strings.Join(lines, "\n"))
	}
}

func (s *suite) checkCoverage(t *testing.T) {
	answered := map[apiVersion]bool{}
	for _, st := range s.compared {
		if st.frame != nil || st.version < s.oldest(st.key) {
			answered[apiVersion{st.key, st.version}] = true
		}
	}
	advertised := 0
	for key, api := range s.varve.advertised {
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			if advertised++; !answered[apiVersion{key, version}] {
				t.Errorf("no script compared a reply to %s v%d", requestName(key), version)
			}
		}
	}
	t.Logf("%d requests compared, of %d APIs at %d versions; %d differences are listed", len(s.compared), len(s.varve.advertised), advertised, len(s.listed.rows))
}

// checkJavaDecodes adds two spoilt replies, to show that the decoder finds them.
func (s *suite) checkJavaDecodes(t *testing.T) {
	replies := slices.DeleteFunc(slices.Clone(s.compared), func(st step) bool { return st.frame == nil })
	require.NotEmpty(t, replies)
	long, short := replies[0], replies[0]
	long.when, long.frame = "a byte is added", append(slices.Clone(long.frame), 0)
	short.when, short.frame = "a byte is missing", short.frame[:len(short.frame)-1]
	replies = append(replies, long, short)

	var input []byte
	for _, st := range replies {
		input = binary.BigEndian.AppendUint16(input, uint16(st.key))
		input = binary.BigEndian.AppendUint16(input, uint16(st.version))
		input = append(binary.BigEndian.AppendUint32(input, uint32(len(st.frame))), st.frame...)
	}
	outcomes := strings.Split(strings.TrimSpace(fixture.Output(t, string(input), fixture.Java(t, "testdata/Decode.java")...)), "\n")
	require.Len(t, outcomes, len(replies))
	for i, st := range replies {
		if spoilt := i >= len(replies)-2; (outcomes[i] == "ok") == spoilt {
			t.Errorf("%s v%d when %s: %s", requestName(st.key), st.version, st.when, outcomes[i])
		}
	}
}
