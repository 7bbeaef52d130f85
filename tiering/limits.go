package tiering

import "time"

const (
	// chunkBytes is what consumers fetch from a partition by default, so that one fetch takes one chunk.
	// A larger batch is a chunk of its own.
	chunkBytes = 1 << 20
	// fanout keeps a root and a page to a few KiB, and puts 16 million objects within two pages of the root.
	fanout = 256
	// maxMetadataBytes bounds a root, page, footer or producer snapshot, which is read into memory whole. A footer takes
	// about 0.5 MiB for each GiB of batches, and a snapshot 150 bytes for each producer. A larger one is an error.
	maxMetadataBytes = 256 << 20
	// deleteBatch is the most names in one call to the store, and so between two readings of the ownership markers.
	deleteBatch = 1000
	// collectionsPerDelay spaces a busy partition's deletions out, so that each one takes many objects.
	collectionsPerDelay = 4

	// maxCursors bounds the memory for readers' places. Beyond it the longest unused is forgotten, and found again if
	// its reader returns.
	maxCursors = 1 << 14
	// cursorIdleTime is how long a reader may stay away before what was read ahead for it becomes ordinary cache.
	cursorIdleTime = 15 * time.Second
	// minPlannedChunks is how many chunks a cursor takes from a footer that it has at hand, wanted yet or not.
	minPlannedChunks = 16
	// maxPlannedObjects is how many footers one cursor loads at once.
	maxPlannedObjects = 64
)
