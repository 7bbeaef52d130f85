package commitlog

const (
	// Across all logs, files stay open for reuse up to one part in idleShare of the process's descriptors, and at most
	// maxIdleFiles. Beyond that the least recently used is closed.
	idleShare    = 4
	maxIdleFiles = 64 << 10
	// Once files in use take one part in pinnedShare, a read that need not advance its reader gets a copy of at most
	// maxCopiedBytes. One fetch could otherwise hold a file for each of 10,000 partitions, and leave none for the rest.
	pinnedShare    = 8
	maxCopiedBytes = 32 << 10
	// Followers are spared that until their own reads hold one part in followerShare, whatever consumers hold.
	followerShare = 16

	// Logs that are being truncated or restarted hold a thread and up to filesPerCut files each. Together they take one
	// part in cutShare of the descriptors, and are at most maxCuts. Further ones wait.
	filesPerCut = 3
	cutShare    = 32
	maxCuts     = 256

	// maxRescanBytes is how much flushed data an active segment may hold beyond its summary after a checkpoint.
	// Reading that much again at start-up costs less than the two flushes that writing a summary takes.
	maxRescanBytes = 256 << 10

	// draftBufferBytes is how much compaction gathers for one write, so that small batches do not cost a call each.
	draftBufferBytes = 256 << 10
)
