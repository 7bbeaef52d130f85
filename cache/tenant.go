package cache

import (
	"time"

	"varve/wire/segment"
)

// The budget and the downloads are split first between tenants and then between the readers of each, so that a
// replay of many partitions counts for no more than a replay of one. The cache's mutex must be held for all of this file.

// tenant is the streams of one [segment.Tenant].
type tenant struct {
	segment.Tenant
	// readers counts those of its streams that have chunks left to read.
	streams, readers int64
	// queued and downloads count its chunks that wait in the queue, and its requests under way.
	queued, downloads int
	// waiters are its readers that were kept out of the queue.
	waiters  Waiters
	lastTurn uint64
	askedAt  time.Time
}

type tenants struct {
	known map[segment.Tenant]*tenant
	// present counts those known that asked for a chunk within [absence] before countedAt, or have since.
	present   int
	countedAt time.Time
}

func (ts *tenants) join(of segment.Tenant) *tenant {
	if ts.known == nil {
		ts.known = map[segment.Tenant]*tenant{}
	}
	if ts.known[of] == nil {
		ts.known[of] = &tenant{Tenant: of}
	}
	ts.known[of].streams++
	return ts.known[of]
}

func (ts *tenants) leave(t *tenant) {
	if t.streams--; t.streams > 0 {
		return
	}
	if delete(ts.known, t.Tenant); ts.counts(t) {
		ts.present--
	}
}

// counts reports whether a known tenant is among those present.
func (ts *tenants) counts(t *tenant) bool { return ts.countedAt.Sub(t.askedAt) <= absence }

// saw notes that a tenant asks for a chunk.
func (ts *tenants) saw(t *tenant) {
	now := time.Now()
	if now.Sub(ts.countedAt) > absence/4 {
		ts.present, ts.countedAt = 0, now
		for _, other := range ts.known {
			if ts.counts(other) {
				ts.present++
			}
		}
	}
	if !ts.counts(t) {
		ts.present++
	}
	t.askedAt = now
}

// mayQueue keeps the tenants that wait, if there are several, to half of the downloads and of the budget. The queue
// then stays empty, which read-ahead needs.
func (c *Cache) mayQueue(t *tenant, size int64) bool {
	present := int64(c.tenants.present)
	return present <= 1 || int64(t.queued+t.downloads) <= min(MaxDownloads, c.budget/max(size, 1))/2/present
}

func (c *Cache) mayReadAhead(t *tenant) bool {
	return c.downloads < maxReadAheadDownloads && t.downloads <= maxReadAheadDownloads/max(c.tenants.present, 1)
}

// readersShare is how much may be read ahead for one of a tenant's readers. A quarter of the budget is left for those
// that have yet to arrive, and a tenant with a rate needs only what it can take in [pacedReadAhead].
func (c *Cache) readersShare(t *tenant) int64 {
	share := c.budget / 4 * 3 / int64(max(c.tenants.present, 1))
	if paced := float64(t.Rate) * pacedReadAhead.Seconds(); t.Rate > 0 && paced < float64(share) {
		share = int64(paced)
	}
	return share / max(t.readers, 1)
}
