package s3

import "time"

const (
	// stallTimeout ends an attempt whose connection has moved no byte for this long; the next uses a new connection.
	// It bounds silence, not duration, so a large object on a slow link still gets through.
	stallTimeout = 15 * time.Second
	// dialTimeout allows for two lost SYNs.
	dialTimeout = 5 * time.Second
	// maxAttempts and firstBackoff, which doubles, ride out a throttle or a dropped connection in at most three
	// seconds of waiting. A longer outage is the caller's to outlast.
	maxAttempts  = 5
	firstBackoff = 200 * time.Millisecond
	// maxIdleConns keeps a connection for each download that read-ahead may have in flight.
	maxIdleConns = 256

	// An object larger than multipartAbove goes up in parts of partBytes, partsAtOnce at a time. Parts are streamed
	// from the caller's body, each through a buffer of copyBytes.
	multipartAbove = 32 << 20
	partBytes      = 16 << 20
	partsAtOnce    = 4
	copyBytes      = 256 << 10
	// abortTimeout bounds the clean-up of a failed upload, which goes on after the caller's context has ended.
	abortTimeout = 3 * time.Second

	// S3's own limits: parts in an upload (beyond it the parts grow), keys in a batch delete, bytes in a key.
	maxParts      = 10_000
	maxDeleteKeys = 1000
	maxKeyBytes   = 1024
)
