// Package compaction reads compacted topics with real clients, from nodes that are killed and replicas that were away.
package compaction
