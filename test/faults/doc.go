// Package faults breaks a cluster of real processes while real clients use it, and checks what they saw. Its tests have
// the build tag outside and need root on Linux. docs/faults.md describes them.
package faults
