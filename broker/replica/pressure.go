package replica

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/commitlog"
	"varve/wire/kafka"
)

// Room is how much more the logs may take of their disk, in bytes.
type Room struct {
	// Left is what producers may still write. It is negative once other files have taken more than that.
	Left int64
	// Wanted is how much should be left. Below it, archived segments go whatever local retention says.
	Wanted int64
	// Overdraft is how far followers may go beyond Left, so that they mostly keep up until their leaders refuse too.
	Overdraft int64
}

// SetRoom tells the set what has just been measured. Until the first call the room is unlimited.
func (s *Set) SetRoom(room Room) {
	s.left.Store(room.Left)
	s.overdraft.Store(room.Overdraft)
	if short := room.Wanted - room.Left; short > 0 {
		if short = s.shedArchived(short); short > 0 {
			s.hurryUploads(short, room.Left <= 0)
		}
	}
}

// LocalBytes is the size of all logs.
func (s *Set) LocalBytes() (bytes int64) {
	for _, p := range s.Partitions() {
		p.withSegments(func(segments []commitlog.Segment) { bytes += bytesAfter(segments, 0) })
	}
	return bytes
}

func (p *Partition) withSegments(do func([]commitlog.Segment)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state != nil && !p.cutting && !p.discarding && p.failure == nil {
		do(p.log.Segments())
	}
}

// checkRoom refuses the batches of a user's topic on a full disk. The internal topics and the markers that end
// transactions go on, because consumers and uploads depend on them. The caller holds mu.
func (p *Partition) checkRoom(overdraft int64) error {
	if p.set.left.Load() > -overdraft || kafka.IsInternal(p.state.Topic) {
		return nil
	}
	return kafka.Errorf(kerr.KafkaStorageError, "the disk of node %d is full, and what it holds is not in the bucket yet", p.set.Settings.NodeID)
}

// holding is a segment that could be made to go.
type holding struct {
	p *Partition
	commitlog.Segment
}

// shedArchived has the oldest archived segments dropped, and returns how many of the bytes are still lacking.
func (s *Set) shedArchived(bytes int64) int64 {
	var archived []holding
	for _, p := range s.Partitions() {
		p.withSegments(func(segments []commitlog.Segment) {
			var sealedAt int64
			for _, segment := range segments {
				if !p.topic.Tiered || segment.End > min(p.archived, p.highWatermark) {
					break
				}
				// A log goes from its start, whatever the clock has done. The active segment counts as the newest.
				sealedAt = max(sealedAt, cmp.Or(segment.SealedAt, s.Now().UnixMilli()))
				segment.SealedAt = sealedAt
				archived = append(archived, holding{p, segment})
			}
		})
	}
	slices.SortStableFunc(archived, func(a, b holding) int { return cmp.Compare(a.SealedAt, b.SealedAt) })
	for _, h := range archived {
		if bytes <= 0 {
			break
		}
		bytes -= h.Size
		h.p.mu.Lock()
		h.p.shedTo = h.End
		s.Schedule(h.p, Tidy)
		h.p.mu.Unlock()
	}
	return bytes
}

// hurryUploads seals the largest active segments that nothing else is ahead of on the way to the bucket. Otherwise a
// disk that is full of them would wait for varve.archive.lag.ms.
func (s *Set) hurryUploads(bytes int64, full bool) {
	var active []holding
	for _, p := range s.Partitions() {
		p.withSegments(func(segments []commitlog.Segment) {
			if len(segments) == 0 || !p.uploads() {
				return
			}
			last := segments[len(segments)-1]
			if last.SealedAt == 0 && last.Start <= max(p.archive.End, segments[0].Start) && (full || last.Size >= minHurriedBytes) {
				active = append(active, holding{p, last})
			}
		})
	}
	slices.SortStableFunc(active, func(a, b holding) int { return cmp.Compare(b.Size, a.Size) })
	now := s.Now()
	for _, h := range active {
		if bytes <= 0 {
			break
		}
		bytes -= h.Size
		h.p.withSegments(func([]commitlog.Segment) {
			if h.p.log.SealIf(now.UnixMilli(), func(commitlog.Segment) bool { return true }) {
				h.p.scheduleCheckpoint(now)
			}
		})
	}
}
