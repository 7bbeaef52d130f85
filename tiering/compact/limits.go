package compact

const (
	// bytesPerKey is what the table takes for a key: a slot of 24 bytes, of which at most four in five are used.
	// A pass that meets more keys than its buffer holds ends there, and the next one goes on.
	bytesPerKey = 30

	// maxDeleteRetention, a thousand years in milliseconds, keeps a horizon within what every client can compute with.
	maxDeleteRetention = 1000 * 365 * 24 * 60 * 60 * 1000
)
