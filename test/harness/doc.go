// Package harness runs Varve as a user does: it builds the binary, starts real processes on addresses of their own,
// stops, kills and freezes them, and talks to them over sockets. The whole-system tests and the benchmarks share it, so
// it reports errors and knows nothing of package testing; package fixture adds that.
package harness
