// Package kgo runs the tests that come with franz-go's package kgo against Varve. They are built, unchanged, from the
// module that go.mod pins. The suite needs the build tag outside.
package kgo
