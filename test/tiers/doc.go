// Package tiers tests, on real processes, that a client cannot tell local disk from the bucket, that a slow or dead
// bucket stalls nobody else, and that retention and deletion reach both.
package tiers
