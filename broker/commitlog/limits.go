package commitlog

const (
	// maxIdleFiles is how many files stay open for reuse across all logs, so that 10,000 partitions work with
	// 4,096 descriptors. Beyond it the least recently used is closed; files in use are not counted.
	maxIdleFiles = 1024

	// maxRescanBytes is how much flushed data an active segment may hold beyond its summary after a checkpoint.
	// Reading that much again at start-up costs less than the two flushes that writing a summary takes.
	maxRescanBytes = 256 << 10

	// draftBufferBytes is how much compaction gathers for one write, so that small batches do not cost a call each.
	draftBufferBytes = 256 << 10
)
