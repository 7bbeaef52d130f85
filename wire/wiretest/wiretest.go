// Package wiretest is what the fuzz targets of Varve's parsers share.
package wiretest

import (
	"runtime"
	"testing"
)

// slack covers an error's text, a pool that was emptied, and whatever the runtime does meanwhile.
const slack = 128 << 10

// AllocatesAtMost fails the test if parse allocates more than limit bytes. Nothing else may be running.
func AllocatesAtMost(t testing.TB, limit int, parse func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	parse()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(limit+slack) {
		t.Fatalf("parsing allocated %d bytes, and may allocate %d", allocated, limit)
	}
}

// HugeCount is a stored list that claims more items than any memory holds.
func HugeCount() []byte { return []byte{0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f} }

// Body returns a stored structure without its envelope. A fuzzer changes the body and the test adds the checksum, or
// no input would get past it.
func Body(stored []byte) []byte { return stored[5 : len(stored)-4] }
