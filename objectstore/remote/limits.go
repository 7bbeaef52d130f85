package remote

import "time"

const (
	// stallTimeout ends an attempt whose connection has moved no byte for this long; the next uses a new connection.
	// It bounds silence, not duration, so a large object on a slow link still gets through.
	stallTimeout = 15 * time.Second
	// dialTimeout allows for two lost SYNs.
	dialTimeout = 5 * time.Second
	// MaxAttempts and firstBackoff, which doubles, ride out a throttle or a dropped connection in about three
	// seconds of waiting. A longer outage is the caller's to outlast.
	MaxAttempts  = 5
	firstBackoff = 200 * time.Millisecond
	// maxIdleConns keeps a connection for each download that read-ahead may have in flight.
	maxIdleConns = 256

	// An object larger than PartsAbove goes up partsAtOnce parts at a time. Each is a request on the bill, so there are
	// no more than that, unless one would exceed maxPartBytes, which is what a retry has to send again. Parts are
	// streamed from the caller's body, each through a buffer of copyBytes.
	PartsAbove   = 32 << 20
	minPartBytes = 16 << 20
	maxPartBytes = 64 << 20
	partsAtOnce  = 4
	copyBytes    = 256 << 10
	// BufferBytes is the most memory for an upload whose SDK cannot stream.
	BufferBytes = 16 << 20
	// maxParts is S3's limit, the lowest. Beyond it the parts grow.
	maxParts = 10_000

	// deletesAtOnce is for stores that take one name to a request.
	deletesAtOnce = 16
	// maxKeyBytes is the longest name in all three clouds.
	maxKeyBytes = 1024
	// minClassBytes keeps manifests and commit records in the bucket's default class: they are small and short-lived,
	// and colder classes bill at least this size and a month.
	minClassBytes = 128 << 10
)
