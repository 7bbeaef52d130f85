package object

const (
	// recheckBytes is how much [Built.Recheck] reads at once: enough to spare system calls, and within a core's cache.
	recheckBytes = 128 << 10

	// maxCompressedChunkBytes bounds the memory for decompressing a chunk. One batch that is larger is stored as it
	// is, and a footer that says otherwise is refused.
	maxCompressedChunkBytes = 8 << 20
	// leastSaving leaves a chunk as it is unless compression takes off one part in this many, as it does not from
	// batches that their producer compressed.
	leastSaving = 16
)
