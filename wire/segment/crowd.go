package segment

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/batch"
	"varve/wire/kafka"
)

const (
	// maxProducers bounds what one log remembers, at some 300 bytes each. A client can make up any number of ids.
	maxProducers = 50_000
	// crowdedSilenceMillis is how long a producer must have been silent for a full log to forget it early. It is above
	// the two minutes for which clients repeat a batch by default, so that no crowd can cause a duplicate.
	crowdedSilenceMillis = 5 * 60 * 1000
)

// Admit refuses the batch of a new producer if the log knows too many and can forget none. Clients try again.
func (p *Producers) Admit(b batch.Batch, now int64) error {
	if p.makeRoomFor(b.ProducerID(), now) {
		return nil
	}
	return kafka.Errorf(kerr.ThrottlingQuotaExceeded, "%d producers have written to the partition in five minutes, which is the limit", maxProducers)
}

// makeRoomFor looks through a full log's producers once a second at most.
func (p *Producers) makeRoomFor(id, now int64) bool {
	if len(p.byID) < maxProducers || id <= batch.NoProducer {
		return true
	}
	if _, known := p.byID[id]; known {
		return true
	}
	if second := now / 1000; second != p.thinnedAt {
		p.thinnedAt = second
		p.Expire(now - crowdedSilenceMillis)
	}
	return len(p.byID) < maxProducers
}
