package cache

import "time"

const (
	// maxOpenFiles bounds the descriptors of chunks that are being served. A further reader waits for one to close.
	maxOpenFiles = 1024
	// maxDownloads bounds the requests for chunks, each with a socket, a file and a buffer. Further ones queue.
	maxDownloads = 192
	// maxReadAheadDownloads leaves the other connections to readers that are waiting.
	maxReadAheadDownloads = 128
	// maxLoads bounds the requests for footers and pages. Further ones queue.
	maxLoads = 128
	// maxExpansions bounds the chunks being decompressed, each wholly in memory. Further ones wait on disk.
	maxExpansions = 16
	// copyBufferBytes is large enough to make the system calls of a download cheap.
	copyBufferBytes = 256 << 10

	// maxWindowBytes is the most that is read ahead for one reader: enough for some 500 MiB/s from a store that gives
	// 20 MiB/s a connection.
	maxWindowBytes = 256 << 20
	// maxWindowChunks bounds the same window where objects are tiny.
	maxWindowChunks = 512
	// windowGrowth times what a reader has consumed is read ahead for it, which bounds the waste if it leaves.
	windowGrowth = 3
	// usualRequestBytes is what one request asks for, unless the window is so small that this would leave it few
	// connections, or so large that it has plenty.
	usualRequestBytes = 4 << 20
	fewConnections    = 8
	manyConnections   = 32

	// grace is how long a chunk that a reader waited for is safe from eviction until it is first read. It is many times
	// the pause between a consumer's fetches, so every reader advances however small the cache.
	grace = 5 * time.Second
	// briefGrace is the same for a chunk that was read ahead, or partly read. Its reader may have moved elsewhere, and
	// then a seek in a full cache waits this long.
	briefGrace = 100 * time.Millisecond
	// stallTimeout ends a download that has received nothing for this long.
	stallTimeout = 20 * time.Second
	// loadTimeout ends the load of a footer or page.
	loadTimeout = 30 * time.Second
	// failureMemory is the least time between two attempts at something that fails.
	failureMemory = 500 * time.Millisecond

	// decodedBytes bounds the decoded footers and pages: the footers of about 40 GiB of batches, or more if the batches
	// are large. What does not fit is loaded again.
	decodedBytes = 64 << 20
	// decodedCounters is ten times the number of items that is likely to fit, as ristretto advises.
	decodedCounters = 1 << 15
)
