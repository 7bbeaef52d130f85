// Package clients tests Varve with the Kafka clients that people use, each at its default settings. The Go clients run
// in every `go test`; the others, whose programs are in testdata, need the build tag outside and .ci/install.
package clients
