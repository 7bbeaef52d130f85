package wire

import "time"

const (
	// bufferSize is each connection's read buffer. A frame that fits is parsed in place and needs no budget, so
	// small requests never wait behind large ones. It holds a Java producer's default batch.
	bufferSize = 32 << 10

	// decodeAmplification is the most memory that kmsg was seen to allocate for one byte of a request.
	decodeAmplification = 96
	// ItemBytes is about what one topic, partition or name of a request takes while it is handled and answered.
	ItemBytes = 512
	// A request is refused if it has more than maxUnknownTags tagged fields that no version of it defines, or if it lists
	// more than maxShortItems items beyond one for every minItemBytes of its length. No client sends such.
	maxUnknownTags = 1024
	maxShortItems  = 4096
	minItemBytes   = 3

	// Under a memory limit, frames get one part in memoryShare of it, and decoded requests another.
	memoryShare = 6
	// maxFreeBytes is what a decoded request or a reply may take without being charged.
	maxFreeBytes = 32 << 10
	// A request that takes more than one part in ordinaryShare of the budget is served after those that take less.
	ordinaryShare = 256
	// holdGrace is how long a request or reply is safe from being evicted for one that waits.
	holdGrace = time.Second
	// restAfter is how long a silent connection keeps its buffers.
	restAfter = time.Second

	// maxProducePartitions is the most topics, and the most partitions, in one Produce request. More closes the
	// connection.
	maxProducePartitions = 100_000

	// While others wait for memory, a frame must arrive at minFrameRate once frameGrace has passed, or its
	// connection is closed. It is checked every frameCheckInterval.
	frameGrace         = 250 * time.Millisecond
	minFrameRate       = 4 << 20 // bytes a second
	frameCheckInterval = 100 * time.Millisecond
	// doubtfulPatience is how long a frame is safe from a larger one whose sender has yet to show that it means it.
	// A producer on a slow link gets its first request through in that time, and is then no longer doubted itself.
	doubtfulPatience = 5 * time.Second

	// stallTimeout closes a connection that moves no byte of a frame or reply for this long.
	stallTimeout = time.Minute
	// deadlineSlack is how much sooner a reply may count as stalled.
	deadlineSlack = time.Second

	// minSendfileBytes is the size below which copying a range beside its header is cheaper than a second call.
	minSendfileBytes = 4 << 10

	// maxIdleReplyBytes is the largest reply buffer that a connection keeps between replies.
	maxIdleReplyBytes = maxFreeBytes
)
