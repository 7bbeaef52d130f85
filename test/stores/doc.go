// Package stores takes one cluster's whole life through each kind of store.
package stores
