package inspect

const (
	// maxMetadataBytes bounds a root, page, footer or producer snapshot, which is read into memory whole. It is the most
	// that a cluster writes. A larger one is an error.
	maxMetadataBytes = 256 << 20
)
