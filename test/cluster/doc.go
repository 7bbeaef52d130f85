// Package cluster tests replication on real processes, one named failure at a time. It watches the nodes through the
// etcd view, as an operator could. Random mixes of failures are in test/faults.
package cluster
