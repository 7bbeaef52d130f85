package harness

import "fmt"

// LimitDescriptors returns a Wrapper for [Options] that sets both the soft and the hard limit on open files.
func LimitDescriptors(limit int) []string {
	return []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, limit), "sh"}
}
