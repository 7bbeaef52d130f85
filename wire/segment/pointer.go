package segment

import "varve/wire/kafka"

// Pointer is all that the metadata store holds of a partition's archive. The zero value is an archive with no root.
type Pointer struct {
	// Root names the manifest's root object.
	Root string `json:"root"`
	// The archive serves [Start, End).
	Start kafka.Offset `json:"start"`
	End   kafka.Offset `json:"end"`
	// LastEpoch is the leader epoch of the batch that ends at End.
	LastEpoch kafka.LeaderEpoch `json:"last_epoch"`
	// Bytes and MaxTimestamp cover the batches of every object in the manifest.
	Bytes        int64 `json:"bytes"`
	MaxTimestamp int64 `json:"max_timestamp"`
	// Recorded says that the bucket holds the commit record for Root. Only then may local copies be dropped.
	Recorded bool `json:"recorded"`
}
