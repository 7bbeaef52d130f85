// Package group coordinates classic consumer groups and keeps their committed offsets.
//
// Each partition of __consumer_offsets that this node leads is a shard. A shard's decisions are made by a machine,
// which is given events and the time, and leaves behind replies, records to write and the time of its next timer.
// The [Coordinator] routes requests to shards, and each shard does the I/O for its machine.
package group
