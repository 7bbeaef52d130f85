package sim

import (
	"fmt"
	"time"
)

// address is a node's id, or one of the three parties that are not nodes.
type address int

const (
	metadataAddress address = 0
	bucketAddress   address = maxNodes + 1
	clientAddress   address = maxNodes + 2
	addressCount            = maxNodes + 3
)

func (a address) String() string {
	switch a {
	case metadataAddress:
		return "the metadata store"
	case bucketAddress:
		return "the bucket"
	case clientAddress:
		return "the clients"
	}
	return fmt.Sprintf("n%d", int(a))
}

// network holds the time until which each of its faults lasts.
type network struct {
	cut [addressCount][addressCount]time.Duration
	// Every message to or from a slow party is late. Of a flaky one's, some are lost and some are very late.
	slow, flaky [addressCount]time.Duration
}

// transit decides the fate of one message.
func (w *world) transit(from, to address) (delay time.Duration, arrives bool) {
	n := &w.network
	flaky := max(n.flaky[from], n.flaky[to]) > w.now
	switch {
	case n.cut[from][to] > w.now || flaky && w.chance(10):
		return 0, false
	case flaky && w.chance(25):
		return w.between(0, maxDelay), true
	case max(n.slow[from], n.slow[to]) > w.now:
		return w.between(100*time.Millisecond, 700*time.Millisecond), true
	}
	return w.between(100*time.Microsecond, w.scenario.latency), true
}

// send runs deliver when the message arrives: as a step of the receiver, if that is a process.
func (w *world) send(from, to address, receiver *process, deliver func()) {
	if delay, arrives := w.transit(from, to); arrives {
		w.enqueue(receiver, delay, deliver)
	}
}

// send is silent in what remains of the step during which the process died.
func (p *process) send(to address, receiver *process, deliver func()) {
	if !p.dead {
		p.w.send(p.address(), to, receiver, deliver)
	}
}

// call makes a request from a task. After a timeout, serve may have run or may yet run.
func (p *process) call(to address, serve func(answer func(error))) error {
	return p.await(requestTimeout, func(finish func(error)) {
		gaveUp := p.w.now + requestTimeout
		p.send(to, nil, func() {
			if p.w.now > gaveUp {
				p.w.Reached[lateRequest]++
			}
			serve(func(err error) { p.w.send(to, p.address(), p, func() { finish(err) }) })
		})
	})
}
