package sim

import (
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"varve/broker/commitlog/disk/memdisk"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// fault is one thing that can befall the cluster. It is given a node and a length of time, and need not use them.
type fault struct {
	weight int
	inject func(w *world, n *node, lasts time.Duration)
}

func repertoire() []fault {
	return []fault{
		{4, (*world).kill}, {3, (*world).cutPower}, {2, (*world).wipe}, {1, (*world).crashMany}, {3, (*world).crashAtDiskCall},
		{3, (*world).stopCleanly}, {3, (*world).pause}, {1, (*world).failDisk}, {1, (*world).fillDisk}, {1, (*world).slowDisk},
		{1, (*world).damage}, {4, (*world).cutLink}, {2, (*world).isolate}, {2, (*world).slowLinks}, {2, (*world).flakyNode},
		{2, (*world).flakyMetadata}, {2, (*world).flakyBucket}, {1, (*world).loseQuorum}, {1, (*world).bucketOutage},
		{2, (*world).mistakeForDead}, {1, (*world).secondController},
		{2, (*world).reassign}, {1, (*world).changeMinISR}, {1, (*world).deleteRecords}, {1, (*world).deleteTopic}, {1, (*world).electLeader},
		{1, (*world).changePolicy},
	}
}

// disturb injects one fault after another until the cluster is healed. Half of them go to a leader.
func (w *world) disturb() {
	if w.healed || len(w.scenario.faults) == 0 {
		return
	}
	w.after(w.between(0, w.scenario.calm), w.disturb)
	n := oneOf(w, w.nodes...)
	if l := w.anyPartition(); l != nil && l.state.Leader != kafka.NoNode && w.chance(50) {
		n = w.node(l.state.Leader)
	}
	lasts := w.between(50*time.Millisecond, oneOf(w, time.Second, maxFaultTime)).Round(time.Millisecond)
	oneOf(w, w.scenario.faults...).inject(w, n, lasts)
}

func (w *world) partitions() []*ledger {
	return slices.DeleteFunc(slices.Clone(w.auditor.all), func(l *ledger) bool { return l.deleted })
}

func (w *world) anyPartition() *ledger {
	if all := w.partitions(); len(all) > 0 {
		return oneOf(w, all...)
	}
	return nil
}

// mayHarm reports whether the run allows a node to lose data: a careful one only if a sound replica in the ISR has it too.
func (w *world) mayHarm(n *node) bool {
	return w.scenario.reckless || !slices.ContainsFunc(w.partitions(), func(l *ledger) bool {
		covers := func(id kafka.NodeID) bool { return id != n.id && l.sound(id) }
		return slices.Contains(l.state.Replicas, n.id) && !slices.ContainsFunc(l.state.ISR, covers)
	})
}

func (w *world) kill(n *node, downtime time.Duration) {
	if n.process != nil {
		w.say("fault", "%s is killed, and stays down for %s", n.name, downtime)
		w.crash(n, downtime)
	}
}

func (w *world) crash(n *node, downtime time.Duration) {
	if p := n.process; p != nil {
		p.die()
		w.after(downtime, n.start)
		if w.chance(60) { // a voter notices the closed connection
			w.after(w.between(0, 300*time.Millisecond), func() { w.store.whenQuorate(func() { w.store.revoke(p) }) })
		}
	}
}

func (w *world) cutPower(n *node, downtime time.Duration) {
	if !w.mayHarm(n) {
		w.kill(n, downtime)
		return
	}
	w.say("fault", "%s loses power for %s", n.name, downtime)
	w.crash(n, downtime)
	n.disk, n.unharmed = n.disk.PowerCut(w.random), nil
	for _, l := range w.auditor.all {
		l.replicas[n.id].held = l.replicas[n.id].flushed
	}
}

func (w *world) wipe(n *node, downtime time.Duration) {
	if w.mayHarm(n) {
		w.say("fault", "%s loses its disk, and stays down for %s", n.name, downtime)
		w.replaceDisk(n, downtime)
	}
}

func (w *world) replaceDisk(n *node, downtime time.Duration) {
	w.crash(n, downtime)
	n.disk, n.unharmed = memdisk.New(), nil
	for _, l := range w.auditor.all {
		l.replicas[n.id] = holding{}
	}
}

// crashMany hits several nodes, or all, at one instant.
func (w *world) crashMany(_ *node, downtime time.Duration) {
	crash, share := oneOf(w, (*world).kill, (*world).cutPower, (*world).cutPower, (*world).wipe), oneOf(w, 60, 100)
	for _, n := range w.nodes {
		if w.chance(share) {
			crash(w, n, w.between(downtime/2, downtime).Round(time.Millisecond))
		}
	}
}

func (w *world) stopCleanly(n *node, downtime time.Duration) {
	if n.process != nil {
		w.say("fault", "%s is asked to stop for %s", n.name, downtime)
		n.process.stop(downtime)
	}
}

func (w *world) pause(n *node, lasts time.Duration) {
	if n.process != nil {
		w.say("fault", "%s freezes for %s", n.name, lasts)
		n.process.pausedUntil = w.now + lasts
	}
}

// diskFaults are those that a node's disk has in store.
type diskFaults struct {
	fullUntil, slowUntil time.Duration
	// trap is sprung by the call that brings fuse to zero, and returns that call's error.
	fuse int
	trap func(op, name string) error
}

// diskFault sees each of the process's disk calls first.
func (p *process) diskFault(op, name string) error {
	n := p.node
	if p.dead || p.w.auditor.reading {
		return nil
	}
	if n.fuse--; n.fuse == 0 {
		return n.trap(op, name)
	}
	if n.fullUntil > p.w.now && (op == "write" || op == "mkdir") {
		return syscall.ENOSPC
	}
	return nil
}

func (w *world) crashAtDiskCall(n *node, downtime time.Duration) {
	crash := oneOf(w, (*world).kill, (*world).cutPower)
	n.fuse, n.trap = 1+w.random.IntN(60), func(op, name string) error {
		w.say("fault", "%s is about to %s %s", n.name, op, name)
		w.Reached[diedAtDiskCall]++
		crash(w, n, downtime)
		return nil
	}
}

func (w *world) failDisk(n *node, lasts time.Duration) {
	n.fuse, n.trap = 1+w.random.IntN(60), func(op, name string) error {
		w.say("fault", "%s fails to %s %s", n.name, op, name)
		w.after(lasts, func() { w.stopCleanly(n, time.Second) })
		return syscall.EIO
	}
}

func (w *world) fillDisk(n *node, lasts time.Duration) {
	w.say("fault", "%s has a full disk for %s", n.name, lasts)
	n.fullUntil = w.now + lasts
}

func (w *world) slowDisk(n *node, lasts time.Duration) {
	w.say("fault", "%s has a slow disk for %s", n.name, lasts)
	n.slowUntil = w.now + lasts
}

// damage spoils one segment file behind the node's back: a record, a batch's header, or the file's length.
func (w *world) damage(n *node, lasts time.Duration) {
	l := w.anyPartition()
	if l == nil || !w.mayHarm(n) {
		return
	}
	w.auditor.reading = true
	defer func() { w.auditor.reading = false }()
	dir := path.Join(logDir, l.id.String())
	names, _ := n.disk.List(dir) // the node may have no such log
	if names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") }); len(names) == 0 {
		return
	}
	name := path.Join(dir, oneOf(w, names...))
	file := must(n.disk.Open(name, false))
	size := must(file.Size())
	if size < batch.HeaderSize {
		return
	}
	const atMagic = 16
	if pos := oneOf(w, size-1, atMagic, -1); pos >= 0 {
		w.say("fault", "%s has byte %d of %s spoilt", n.name, pos, name)
		must(file.WriteAt([]byte{0x7f}, pos))
	} else {
		w.say("fault", "%s has %s cut to half its length", n.name, name)
		must(file, file.Truncate(size/2))
	}
	l.replicas[n.id] = holding{damaged: true}
	if w.chance(50) {
		w.after(0, func() { oneOf(w, w.kill, w.stopCleanly)(n, lasts) })
	}
}

func (w *world) cut(from, to address, lasts time.Duration) { w.network.cut[from][to] = w.now + lasts }

// cutLink drops messages in one direction only.
func (w *world) cutLink(n *node, lasts time.Duration) {
	from, to := address(n.id), oneOf(w, metadataAddress, bucketAddress, address(oneOf(w, w.nodes...).id), address(oneOf(w, w.nodes...).id))
	if w.chance(50) {
		from, to = to, from
	}
	if from != to {
		w.say("fault", "nothing gets from %s to %s for %s", from, to, lasts)
		w.cut(from, to, lasts)
	}
}

// isolate leaves a node its clients and the bucket, so that it goes on serving after it has been replaced.
func (w *world) isolate(n *node, lasts time.Duration) {
	w.say("fault", "%s is cut off from the other nodes and the metadata store for %s", n.name, lasts)
	for other := range bucketAddress {
		w.cut(address(n.id), other, lasts)
		w.cut(other, address(n.id), lasts)
	}
}

func (w *world) slowLinks(n *node, lasts time.Duration) {
	w.say("fault", "%s has a slow network for %s", n.name, lasts)
	w.network.slow[n.id] = w.now + lasts
}

func (w *world) makeFlaky(a address, lasts time.Duration) {
	w.say("fault", "messages to and from %s are lost or late for %s", a, lasts)
	w.network.flaky[a] = w.now + lasts
}

func (w *world) flakyNode(n *node, lasts time.Duration)     { w.makeFlaky(address(n.id), lasts) }
func (w *world) flakyMetadata(_ *node, lasts time.Duration) { w.makeFlaky(metadataAddress, lasts) }
func (w *world) flakyBucket(_ *node, lasts time.Duration)   { w.makeFlaky(bucketAddress, lasts) }

func (w *world) loseQuorum(_ *node, lasts time.Duration) {
	w.say("fault", "the metadata store has no quorum for %s", lasts)
	w.store.quorumAt = w.now + lasts
}

func (w *world) bucketOutage(_ *node, lasts time.Duration) {
	w.say("fault", "the bucket is down for %s", 2*lasts)
	w.bucket.downUntil = w.now + 2*lasts
}

func (w *world) mistakeForDead(n *node, _ time.Duration) {
	if p := n.process; p != nil {
		w.say("fault", "%s loses its lease although it runs", n.name)
		w.store.whenQuorate(func() { w.store.revoke(p) })
	}
}

func (w *world) secondController(n *node, _ time.Duration) {
	if p := n.process; p != nil && p.set != nil && p.decider == nil {
		w.say("fault", "%s takes itself for the controller", n.name)
		p.takeControl()
	}
}
