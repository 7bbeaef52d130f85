// Package restore destroys clusters of real processes, and rebuilds them from their buckets.
package restore
