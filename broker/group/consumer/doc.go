// Package consumer makes the decisions of a group that runs the consumer protocol (KIP-848).
//
// A [Group] is nothing but its records: [Group.Apply] is the only thing that changes what it has stored. A decision
// returns the records that would carry it out and leaves the group as it was, so a write that fails needs no
// undoing. The records come in an order of which every prefix is safe, since a long write may be cut short.
// Package group keeps the timers and does the writing.
package consumer
