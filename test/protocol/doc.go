// Package protocol tests the requests of the data path on a real node, with bare requests at every version.
package protocol
