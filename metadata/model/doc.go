// Package model is the cluster's metadata as plain values: the keyspace, an immutable [Image] of it, and functions
// that turn an image and a wish into a [Txn] that compares everything the decision read. It touches no clock,
// socket or disk, and no map's order reaches a result, so a simulator can run it over [Memory].
//
// A builder that finds nothing left to do returns an empty Txn, which commits as a no-op.
package model
