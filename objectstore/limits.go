package objectstore

// Limits on names. A call that passes one fails with [ErrBadName] before any I/O.
const (
	// MaxNameBytes leaves half of the 1,024 bytes that S3, GCS and macOS allow for the store's own prefix or folder.
	MaxNameBytes = 512
	// maxElementBytes is the longest file name on common filesystems.
	maxElementBytes = 255
)
