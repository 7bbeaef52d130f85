// Package transactions tests transactions from outside, with franz-go and with bare requests, on one node and three.
package transactions
