//go:build !linux

package segment

import "os"

// Reserve saves work only on Linux.
func Reserve(*os.File, int64, int64) {}
