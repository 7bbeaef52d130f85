// Package txn coordinates transactions: it gives each transactional id its producer, fences the earlier ones,
// records which partitions a transaction writes to, decides its outcome, and sees that each of them gets a marker.
//
// Each partition of __transaction_state that this node leads has a machine, which is given events and the time, and
// leaves behind replies, records to write and markers to send. Package shard does its I/O, and package relay
// carries markers and confirmations between nodes.
package txn
