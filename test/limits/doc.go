// Package limits tests quotas and limits from outside, and that a node under a memory cap outlasts bad clients.
package limits
