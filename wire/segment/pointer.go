package segment

import "varve/wire/kafka"

// Pointer is all that the metadata store holds of a partition's archive. The zero value is an archive with no root.
// Times are in milliseconds since 1970.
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

	// First is the object that retention takes next, and that a replay from the start reads without the manifest.
	First FirstObject `json:"first"`
	// LatestDate is the latest date of any object.
	LatestDate int64 `json:"latest_date"`

	// CleanedTo is how far compaction has come. Local copies below it may hold keys that have since been deleted.
	CleanedTo kafka.Offset `json:"cleaned_to"`
	Backlog   Backlog      `json:"backlog"`
	// Unmerged counts the small objects that no merge has looked at.
	Unmerged int `json:"unmerged"`
	// Rewrites counts the commits that have replaced objects, so that a reader can tell when its plans are void.
	Rewrites int64 `json:"rewrites"`

	// Active is above 0 from before a leader writes an object until all that it wrote is in the manifest or deleted.
	// It can be so while there is no root.
	Active int64 `json:"active"`
	// Garbage counts the entries, at the end of the root's garbage list, that have yet to be deleted.
	// The next deletion is due one delete delay after GarbageSince.
	Garbage      int   `json:"garbage"`
	GarbageSince int64 `json:"garbage_since"`
}

// FirstObject describes the oldest segment object of an archive that is not empty.
type FirstObject struct {
	Serial string       `json:"serial"`
	Start  kafka.Offset `json:"start"`
	End    kafka.Offset `json:"end"`
	Bytes  int64        `json:"bytes"`
	// Date is the time of the latest record or, if no record has a time, of the upload.
	Date      int64 `json:"date"`
	FooterPos int64 `json:"footer_pos"`
	FooterLen int64 `json:"footer_len"`
}

// OlderThan reports whether the archive holds no object dated at or after cutoff.
func (p Pointer) OlderThan(cutoff int64) bool { return p.Start == p.End || p.LatestDate < cutoff }
