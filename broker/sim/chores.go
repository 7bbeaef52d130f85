package sim

import (
	"context"
	"time"

	"varve/broker/replica"
)

type jobKey struct {
	partition *replica.Partition
	chore     replica.Chore
}

// job is a chore that is queued, running or pausing after a failure.
type job struct {
	jobKey
	again bool
	pause time.Duration
}

// schedule is the Schedule of a [replica.Config].
func (p *process) schedule(partition *replica.Partition, chore replica.Chore) {
	key := jobKey{partition, chore}
	if j := p.jobs[key]; j != nil {
		j.again = true
		return
	}
	j := &job{jobKey: key}
	p.jobs[key] = j
	p.queueJob(j)
}

func (p *process) queueJob(j *job) {
	w, onDisk := p.w, j.chore == replica.Flush || j.chore == replica.Tidy
	wait := w.between(0, 3*time.Millisecond)
	if onDisk && p.node.slowUntil > w.now {
		wait = w.between(0, 2*time.Second)
	}
	p.after(j.pause+wait, func() {
		if onDisk { // these never block, so they need no task
			p.runJob(j)
		} else {
			p.spawn(func() { p.runJob(j) })
		}
	})
}

func (p *process) runJob(j *job) {
	j.again = false
	switch err := j.partition.Do(context.Background(), j.chore); {
	case p.stopped():
	case err != nil:
		p.say("%s: %s failed: %v", p.w.auditor.ledgers[j.partition.ID()], j.chore, err)
		j.pause = min(max(2*j.pause, firstPause), maxPause)
		p.queueJob(j)
	case j.again:
		j.pause = 0
		p.queueJob(j)
	default:
		delete(p.jobs, j.jobKey)
	}
}
