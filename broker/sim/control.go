package sim

import (
	"context"
	"errors"
	"time"

	"varve/metadata/controller"
	"varve/metadata/model"
)

// control is a process's part as the controller.
type control struct {
	// decider is set while the process takes itself for the controller, rightly or not.
	decider *controller.Controller
	// changed says that the image has changed since the last plan. wake resumes the loop that waits for that.
	changed bool
	wake    func(error)
	purging bool
}

// appointController stands for raft's elections. A controller that was cut off or paused learns late of its successor.
func (w *world) appointController() {
	var able, acting []*process
	for _, n := range w.nodes {
		p := n.process
		if p == nil || p.set == nil || p.pausedUntil > w.now ||
			max(w.network.cut[p.address()][metadataAddress], w.network.cut[metadataAddress][p.address()]) > w.now {
			continue
		}
		if able = append(able, p); p.decider != nil {
			acting = append(acting, p)
		}
	}
	switch {
	case len(acting) == 0 && len(able) > 0:
		oneOf(w, able...).takeControl()
	case len(acting) > 1 && w.chance(25):
		oneOf(w, acting...).decider = nil
	}
}

func (p *process) takeControl() {
	p.say("takes up the controller's work")
	p.decider = controller.New(controller.Config{
		Policy: p.w.auditor.policy, PreferredInterval: p.w.scenario.settings.LeaderImbalanceCheckInterval,
	}, p.w.clock())
	p.observe(model.Change{})
}

func (p *process) observe(change model.Change) {
	if p.decider == nil {
		return
	}
	p.decider.Observe(change)
	if p.changed = true; p.wake != nil {
		wake := p.wake
		p.wake = nil
		p.after(0, func() { wake(nil) })
	}
}

func (p *process) runController() {
	w := p.w
	for !p.stopped() {
		if !p.changed {
			_ = p.await(time.Second, func(finish func(error)) { p.wake = finish }) // a timeout is a reason to look too
		}
		if p.changed = false; p.decider == nil || p.stopped() {
			continue
		}
		for _, txn := range p.decider.Plan(w.store.history[p.applied].image, w.clock()) {
			if err := p.commit(txn); errors.Is(err, model.ErrConflict) {
				w.Reached[staleController]++
			} else if err != nil {
				break
			}
		}
		p.purge()
	}
}

// purge empties the bucket of a deleted topic once the delete delay has passed.
func (p *process) purge() {
	for _, tombstone := range p.image.Tombstones() {
		if p.purging || p.image.RetentionPaused() || !p.keeper.Buried(tombstone.Topic) || p.w.clock().Sub(tombstone.Time) < p.w.scenario.settings.ArchiveDeleteDelay {
			continue
		}
		p.purging = true
		p.spawn(func() {
			forget := func(image *model.Image) (model.Txn, error) { return model.ForgetTombstone(image, tombstone.Topic), nil }
			if p.archive.Purge(context.Background(), tombstone.Topic) == nil && p.update(forget) == nil {
				p.say("has purged the deleted topic %s", tombstone.Name)
				p.w.Reached[purged]++
			}
			p.purging = false
		})
	}
}
