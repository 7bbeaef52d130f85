// Package shard is what the group and transaction coordinators share.
//
// Each partition of an internal topic that a node leads is a shard. Its decisions are made by a machine, which is
// given events and the time and touches no clock, socket or disk. A machine is built around a [Core], which keeps
// its timers and its writes. A [Set] routes requests to shards, and each [Shard] does the I/O for its machine.
package shard
