// Package apps runs the applications that come with Apache Kafka against Varve: Kafka Streams, Kafka Connect and
// MirrorMaker 2. The suite needs the build tag outside and .ci/install.
package apps
