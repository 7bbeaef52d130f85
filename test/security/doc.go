// Package security tests every port of a secured node from outside: real clients by TLS and SASL, the command line, HTTP,
// the etcd view, and the ports between nodes.
package security
