// Package tools runs Apache Kafka's own command-line tools against three nodes. Its tests have the build tag outside.
package tools
