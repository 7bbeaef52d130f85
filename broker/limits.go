package broker

import "time"

const (
	// logWorkers is how many logs are recovered, or flushed for a stop, at once.
	logWorkers = 16

	// Each peer port takes maxPeerConnections, which is ample for a hundred nodes, and closes any more. Of them
	// maxPeerHandshakes may have shown no certificate yet; the oldest of those makes way for a new one.
	maxPeerConnections = 16384
	maxPeerHandshakes  = 1024
	// fullPortLogInterval is how often a port that stays full is mentioned.
	fullPortLogInterval = 10 * time.Second

	// handOverTimeout is how long a stopping node waits for its leaderships to move.
	handOverTimeout = 20 * time.Second

	// A node that the cluster has not seen before waits firstVerdictWait for the bucket to say whose it is, so that
	// a wrong one ends the start. A later answer stops the node then.
	firstVerdictWait = 250 * time.Millisecond
	// markerTimeout bounds one look at the ownership markers. They are read again after markerRetry while the answer
	// is unknown, and after markerInterval otherwise.
	markerTimeout  = 20 * time.Second
	markerRetry    = 500 * time.Millisecond
	markerInterval = time.Minute

	// The controller's node writes a changed catalog within catalogPoll, but leaves catalogPause between two, so that
	// a burst of changes costs few objects. catalogTimeout bounds one reading or writing of any part of it.
	catalogPoll    = 100 * time.Millisecond
	catalogPause   = time.Second
	catalogTimeout = time.Minute
	// offsetWriters is how many coordinators save their offsets at once.
	offsetWriters = 8

	// restoreWorkers is how many of a topic's roots a restore reads at once. A node looks every restorePoll whether the
	// restore is over or is now its own to do, and waits restoreRetry after a failure. restoreLogInterval spaces the
	// notices that brokers are missing.
	restoreWorkers     = 32
	restorePoll        = 100 * time.Millisecond
	restoreRetry       = 2 * time.Second
	restoreLogInterval = 10 * time.Second

	// purgeInterval is how often the controller's node looks for deleted topics whose objects can go.
	purgeInterval = time.Second
	// outageLogInterval is how often a bucket that stays out of reach is mentioned.
	outageLogInterval = time.Minute

	// Unless varve.cache.bytes is set, the cache may take one part in cacheShare of the disk, but at most half of
	// what is free at the start, and at least minCacheBytes.
	cacheShare    = 10
	minCacheBytes = 64 << 20

	// Unless varve.disk.reserve.bytes is set, producers leave one part in reserveShare of the disk, and at most
	// maxReserveBytes, to the metadata, the internal topics, checkpoints and scratch files.
	reserveShare    = 20
	maxReserveBytes = 1 << 30
	// wantedReserves times the reserve is kept free by dropping archived segments. Dropping is quick, so a few seconds
	// of writes are enough.
	wantedReserves = 4
)
