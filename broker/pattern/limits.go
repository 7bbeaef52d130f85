package pattern

// maxBytes and maxSteps bound a regular expression as written, and with its repetitions written out. The first leaves
// room for a list of some hundred names.
const (
	maxBytes = 16 << 10
	maxSteps = 2 * maxBytes
)
