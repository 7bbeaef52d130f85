package wire

import "time"

const (
	// bufferSize is each connection's read buffer. A frame that fits is parsed in place and needs no budget, so
	// small requests never wait behind large ones. It holds a Java producer's default batch.
	bufferSize = 32 << 10

	// decodeAmplification is the most memory that kmsg was seen to allocate for one byte of a request.
	decodeAmplification = 96

	// maxProducePartitions is the most topics, and the most partitions, in one Produce request. More closes the
	// connection.
	maxProducePartitions = 100_000

	// While others wait for memory, a frame must arrive at minFrameRate once frameGrace has passed, or its
	// connection is closed. It is checked every frameCheckInterval.
	frameGrace         = 250 * time.Millisecond
	minFrameRate       = 4 << 20 // bytes a second
	frameCheckInterval = 100 * time.Millisecond

	// stallTimeout closes a connection that moves no byte of a frame or reply for this long.
	stallTimeout = time.Minute

	// minSendfileBytes is the size below which copying a range beside its header is cheaper than a second call.
	minSendfileBytes = 4 << 10

	// maxIdleReplyBytes is the largest reply buffer that a connection keeps between replies.
	maxIdleReplyBytes = 64 << 10
)
