package commitlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"varve/broker/commitlog/disk"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

const (
	identityName    = "identity.json"
	identityVersion = 1
)

// identity says whose a log folder is, and how its last run ended.
type identity struct {
	Version int `json:"version"`
	// ID is made with the folder, so that the cluster can tell a wiped disk from the one it knew.
	ID        string       `json:"id"`
	Cluster   string       `json:"cluster"`
	Node      kafka.NodeID `json:"node"`
	CleanStop *cleanStop   `json:"clean_stop,omitempty"`
}

type cleanStop struct {
	BrokerEpoch int64 `json:"broker_epoch"`
	// Logs is a checksum of the partitions that had a folder. If one goes missing, the stop no longer counts.
	Logs uint32 `json:"logs"`
}

func checksumOf(ids []kafka.PartitionID) uint32 { return batch.Checksum(fmt.Append(nil, ids)) }

func (f *Folder) readIdentity(freshID string) error {
	name := path.Join(f.dir, identityName)
	data, err := disk.ReadFile(f.fs, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(f.found) > 0:
		return fmt.Errorf("%s is missing, so nothing says which cluster the logs beside it belong to; restore it, or move %s away", name, f.dir)
	case errors.Is(err, fs.ErrNotExist):
		f.identity = identity{Version: identityVersion, ID: freshID}
		return nil
	case err != nil:
		return err
	}
	if err := json.Unmarshal(data, &f.identity); err != nil {
		return fmt.Errorf("%s is damaged (%w); restore it, or move %s away", name, err, f.dir)
	}
	if f.identity.Version > identityVersion {
		return fmt.Errorf("%s has format version %d, and this release reads up to %d: %w", name, f.identity.Version, identityVersion, segment.ErrNewerFormat)
	}
	return nil
}

// ID tells this folder from any other that the node has had.
func (f *Folder) ID() string { return f.identity.ID }

// CleanStop returns the broker epoch of the last run if that ended with every log flushed and all are still here,
// and 0 if not.
func (f *Folder) CleanStop() int64 {
	if stop := f.identity.CleanStop; stop != nil && stop.Logs == checksumOf(f.found) {
		return stop.BrokerEpoch
	}
	return 0
}

// CheckNode refuses a folder that another node has used.
func (f *Folder) CheckNode(node kafka.NodeID) error {
	if f.identity.Cluster != "" && f.identity.Node != node {
		return fmt.Errorf("%s belongs to node %d, not node %d; start with --node-id %[2]d or use another --data-dir", f.dir, f.identity.Node, node)
	}
	return nil
}

// Claim binds a new folder to a cluster and node, and refuses one that is another's. It durably withdraws the mark
// of a clean stop, and makes the logs' folders durable, so it must come before any write to a log.
func (f *Folder) Claim(cluster string, node kafka.NodeID) error {
	if err := f.CheckNode(node); err != nil {
		return err
	}
	if f.identity.Cluster != "" && f.identity.Cluster != cluster {
		return fmt.Errorf("%s belongs to cluster %s, but the metadata is that of cluster %s; check --metadata-dir and --voters, or use another --data-dir",
			f.dir, f.identity.Cluster, cluster)
	}
	f.identity.Cluster, f.identity.Node = cluster, node
	return f.writeIdentity(nil)
}

// MarkCleanStop records that every log was closed without error.
func (f *Folder) MarkCleanStop(brokerEpoch int64) error {
	ids, err := f.list()
	if err != nil {
		return err
	}
	return f.writeIdentity(&cleanStop{BrokerEpoch: brokerEpoch, Logs: checksumOf(ids)})
}

func (f *Folder) writeIdentity(stop *cleanStop) error {
	written := f.identity
	written.CleanStop = stop
	data, err := json.Marshal(written)
	if err != nil {
		return err
	}
	return disk.WriteFile(f.fs, path.Join(f.dir, identityName), append(data, '\n'))
}
