package cache

import "time"

const (
	// maxOpenFiles bounds the descriptors of chunks that are being served. A further reader waits for one to close.
	maxOpenFiles = 1024
	// MaxDownloads bounds the requests for chunks, each with a socket, a file and a buffer. Further ones queue.
	MaxDownloads = 192
	// maxReadAheadDownloads leaves the other connections to readers that are waiting.
	maxReadAheadDownloads = 128
	// MaxReaderDownloads is how many of those read ahead for one reader: some 600 MiB/s from a store that gives 20 MiB/s
	// a connection.
	MaxReaderDownloads = 32
	// maxLoads bounds the requests for footers and pages. Further ones queue.
	maxLoads = 128
	// maxExpansions bounds the chunks being decompressed, each wholly in memory. Further ones wait on disk.
	maxExpansions = 16
	// copyBufferBytes is large enough to make the system calls of a download cheap.
	copyBufferBytes = 256 << 10

	// maxWindowBytes is the most that is read ahead for one reader: a full request for each of its connections, and a
	// third more, so that none stands idle while the reader takes what has arrived.
	maxWindowBytes = MaxReaderDownloads * maxRequestBytes * 4 / 3
	// maxWindowChunks bounds the same window where objects are tiny.
	maxWindowChunks = 1024
	// windowGrowth times what a reader has consumed is read ahead for it, which bounds the waste if it leaves. A fast
	// reader has all its connections at work from its third wait on.
	windowGrowth = 7
	// pacedReadAhead is how far ahead of its rate a tenant that has one is read for.
	pacedReadAhead = 2 * time.Second
	// maxRequestBytes takes a slow connection 0.6 s, beside which the wait for the first byte is small.
	maxRequestBytes = 12 << 20
	// A chunk of minHalvedBytes to maxHalvedBytes may come in two halves at once. A smaller one has little to gain, and
	// the second half waits in memory.
	minHalvedBytes, maxHalvedBytes = 512 << 10, 8 << 20

	// grace is how long a wanted chunk may lie unread before a reader that waits for room can take its place. It is many
	// times the usual pause between a consumer's fetches, so every reader advances however small the cache.
	grace = 5 * time.Second
	// gracePerChunk, for each chunk that fits in the cache, shortens the grace of one that was partly read.
	// In a cache of a few chunks, every seek would otherwise wait out the grace of the chunk that it left.
	gracePerChunk = 100 * time.Millisecond
	// A chunk that was taken from a reader who then came back for it is a regret. Every regretsPerDoubling of them
	// double all graces, up to maxGrace, and every readsPerRegret chunks that are read to the end cancel one. So with slow
	// readers the grace settles where a quarter more is downloaded than is read.
	regretsPerDoubling = 16
	readsPerRegret     = 4
	maxRegrets         = 4 * regretsPerDoubling
	maxGrace           = 20 * time.Second
	// absence is how long after it last asked a reader in the queue is passed over, until it asks again. It is several
	// times the wait of a usual fetch.
	absence = 2 * time.Second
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
