// Package groups tests consumer groups from outside a running node: with bare requests at every version, and with
// franz-go's consumers.
package groups
