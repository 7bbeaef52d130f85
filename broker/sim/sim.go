// Package sim runs a whole cluster from one seed. The replicas, logs, controller, metadata model and archive writer
// are the ones that ship; the network, disks, clock, metadata store and bucket around them are simulated, and so are
// the thin loops that connect them in a real node. A run injects faults, checks the promises after every step, heals,
// and requires the cluster to converge. docs/simulator.md says what is checked and what is left out.
//
// Everything happens on one logical thread, and no map's order, wall clock or outside randomness reaches a decision,
// so one seed gives one trace.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"
)

// Options say which run to make.
type Options struct {
	Seed uint64
	// Plant is a fault to plant in the product, which the checks should catch. It may be empty.
	Plant Plant
	// Timeline receives the trace, unless it is nil. Writing it does not change the run.
	Timeline io.Writer
}

// Result is the outcome of one run.
type Result struct {
	// Violation is nil if every check held.
	Violation *Violation
	Reached   Coverage
}

// Check names a promise that a run can find broken.
type Check string

// The checks.
const (
	Lost       Check = "lost"
	Forked     Check = "forked"
	Duplicated Check = "duplicated"
	Reordered  Check = "reordered"
	Phantom    Check = "phantom"
	Watermark  Check = "watermark"
	Revived    Check = "revived"
	Archive    Check = "archive"
	Lookup     Check = "lookup"
	Stuck      Check = "stuck"
	Panic      Check = "panic"
)

// Violation is the first broken promise of a run.
type Violation struct {
	Seed  uint64
	At    time.Duration
	Check Check
	Cause string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("seed %d at %.3f s: %s: %s", v.Seed, v.At.Seconds(), v.Check, v.Cause)
}

// world is one cluster in its surroundings. A run has a further one for each restore.
type world struct {
	Options
	*Result
	*scheduler
	lineage
	scenario scenario
	random   *rand.Rand
	network  network
	store    *store
	bucket   *bucket
	nodes    []*node
	auditor  *auditor
	// healed says that the faults are over, and quiet that the clients have stopped too.
	healed, quiet bool
	// muted says that the producers are making no new batches for now.
	muted      bool
	tombstones map[sending]value
}

// Run makes one run. Runs share nothing, so several can be made at once.
func Run(options Options) (result Result) {
	w := &world{Options: options, Result: new(Result), scheduler: new(scheduler), lineage: lineage{generation: 1},
		random: rand.New(rand.NewPCG(options.Seed, 0))}
	defer func() {
		if cause := recover(); cause != nil {
			w.violate(Panic, "%v", cause)
			w.say("sim", "%s", debug.Stack())
		}
		result = *w.Result
	}()
	w.build()
	w.run()
	for cluster := w; cluster != nil; cluster = cluster.successor {
		for _, n := range cluster.nodes {
			if n.process != nil {
				n.process.dead = true
			}
			for _, p := range n.lives {
				p.halt()
			}
		}
	}
	return *w.Result
}

func (w *world) build() {
	w.scenario, w.tombstones = w.drawScenario(), map[sending]value{}
	w.say("sim", "seed %d: %s", w.Seed, &w.scenario)
	w.found(warmUp)
	w.startClients()
	if w.chance(20) {
		w.after(warmUp+w.between(w.scenario.storm/4, w.scenario.storm), w.disaster)
	}
}

// found starts a cluster, whose faults begin after a pause.
func (w *world) found(pause time.Duration) {
	w.auditor, w.bucket = newAuditor(w), newBucket(w)
	w.openStore()
	for _, id := range w.scenario.nodeIDs() {
		n := newNode(w, id)
		w.nodes = append(w.nodes, n)
		w.after(w.between(0, 100*time.Millisecond), n.start)
	}
	w.every(electionInterval, w.appointController)
	w.every(time.Second, w.createTopics)
	w.after(pause, w.disturb)
	if w.chance(25) {
		w.after(pause+w.scenario.storm-w.between(0, 8*time.Second), func() {
			w.say("sim", "the producers pause")
			w.muted = true
		})
	}
	w.after(pause+w.scenario.storm, w.heal)
}

// violate ends the run, unless an earlier violation has.
func (w *world) violate(check Check, format string, args ...any) {
	if w.Violation == nil {
		w.Violation = &Violation{Seed: w.Seed, At: w.now, Check: check, Cause: fmt.Sprintf(format, args...)}
		w.say("check", "VIOLATION %s: %s", check, w.Violation.Cause)
	}
}

// must stops the run at an error that no simulated fault can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)+1))
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
