package sim

import (
	"fmt"
	"strconv"
	"time"

	"varve/metadata/settings"
	"varve/wire/kafka"
)

// scenario is what a seed fixes before its run begins.
type scenario struct {
	nodes  int
	topics []topicSpec
	// settings are every node's, but for its id.
	settings *settings.Broker
	latency  time.Duration
	// storm is how long the faults go on, and calm the longest pause between two.
	storm, calm time.Duration
	// faults is the part of the repertoire that this run draws from. Leaving some out lets the rest meet more often.
	faults []fault
	// reckless allows faults that destroy the last copy of a record, and unclean elections.
	reckless bool
}

type topicSpec struct {
	name                 string
	partitions, replicas int
	config               map[string]string
}

func (w *world) drawScenario() scenario {
	s := scenario{
		nodes:    oneOf(w, 1, 2, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5),
		latency:  oneOf(w, time.Millisecond, 5*time.Millisecond, 40*time.Millisecond),
		storm:    w.between(10*time.Second, 30*time.Second),
		calm:     oneOf(w, 700*time.Millisecond, 1500*time.Millisecond, 3*time.Second),
		reckless: w.chance(20),
	}
	var err error
	s.settings, _, err = settings.Load(settings.Sources{Flags: []string{
		"log.dirs=/data",
		"replica.lag.time.max.ms=" + oneOf(w, "1500", "2500", "5000"),
		"replica.fetch.wait.max.ms=" + oneOf(w, "500", "1000"),
		"replica.fetch.max.bytes=" + oneOf(w, "300", "1000", "1048576"),
		"log.cleaner.backoff.ms=" + oneOf(w, "0", "2000"),
		"varve.archive.rewrite.bytes.per.second=" + oneOf(w, "1000000", "100000000"),
		"log.retention.check.interval.ms=2000",
		"varve.archive.delete.delay.ms=" + oneOf(w, "1000", "5000"),
		"leader.imbalance.check.interval.seconds=" + oneOf(w, "3", "10", "300"),
	}})
	if err != nil {
		panic(err)
	}
	for _, name := range []string{"a", "b"}[:oneOf(w, 1, 1, 2)] {
		s.topics = append(s.topics, w.drawTopic(&s, name))
	}
	if len(s.topics) == 1 {
		s.topics[0].partitions = oneOf(w, 1, 2)
	}
	for len(s.faults) == 0 {
		for _, f := range repertoire() {
			if w.chance(60) {
				for range f.weight {
					s.faults = append(s.faults, f)
				}
			}
		}
	}
	if w.chance(1) {
		s.faults = nil
	}
	return s
}

func (w *world) drawTopic(s *scenario, name string) topicSpec {
	t := topicSpec{name: name, partitions: 1, replicas: min(oneOf(w, 1, 2, 2, 3, 3, 3, 3, 3, 3, 4), s.nodes)}
	t.config = map[string]string{
		"min.insync.replicas":    strconv.Itoa(min(oneOf(w, 1, 2, 2, 2, 2, 3), t.replicas)),
		"varve.flush.before.ack": oneOf(w, "auto", "auto", "auto", "always", "never"),
		"segment.bytes":          oneOf(w, "700", "1500", "5000", "20000"),
	}
	switch w.random.IntN(5) {
	case 0:
		t.config["retention.ms"] = oneOf(w, "8000", "15000")
	case 1:
		t.config["retention.bytes"] = oneOf(w, "3000", "8000")
	}
	if w.chance(15) {
		t.config["remote.storage.enable"] = "false"
	} else {
		t.config["varve.archive.lag.ms"] = oneOf(w, "500", "1500", "4000")
		t.config["local.retention.ms"] = oneOf(w, "0", "2000", "6000")
		t.config["varve.archive.compression"] = oneOf(w, "none", "none", "none", "zstd")
	}
	w.drawCompaction(t.config)
	if s.reckless && w.chance(40) {
		t.config["unclean.leader.election.enable"] = "true"
	}
	return t
}

func (s *scenario) nodeIDs() (ids []kafka.NodeID) {
	for i := range s.nodes {
		ids = append(ids, kafka.NodeID(i+1))
	}
	return ids
}

func (s *scenario) String() string {
	manner := "that spare the last copy of a record"
	if s.reckless {
		manner = "that may destroy the last copy of a record"
	}
	return fmt.Sprintf("a cluster of %d, and %.0f s of faults %s", s.nodes, s.storm.Seconds(), manner)
}
