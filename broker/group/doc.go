// Package group coordinates groups, of the classic protocol and of the consumer protocol, and keeps their committed offsets.
//
// Each partition of __consumer_offsets that this node leads has a machine, which is given events and the time, and
// leaves behind replies, records to write and the time of its next timer. Package shard does its I/O.
package group
