// Package replay tests what reads a bucket without its cluster: replay brokers, and the verbs of varve archive.
package replay
