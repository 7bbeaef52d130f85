package sim

import "iter"

// branch is something worth knowing that a run has reached.
type branch int

const (
	acknowledged branch = iota
	deduplicated
	readFromFollower
	readFromArchive
	truncated
	sentAfterDeposal
	restartedFromArchive
	isrShrunk
	isrGrown
	electedFromISR
	electedFromELR
	electedByReports
	electedAfterWipe
	electedUnclean
	permittedLoss
	restored
	rebuilt
	wentOffline
	uploaded
	fencedCommit
	lateRecord
	sweptOrphan
	committedToSweep
	compacted
	merged
	purgedTombstone
	expired
	deletedRecords
	reassigned
	purged
	lateRequest
	staleController
	reloadedImage
	revived
	handedOver
	diedAtDiskCall
	recoveredWithoutBucket
	prunedCatalog
	clusterRestored
	lostTail
	diedInRestore
	restoredAgain
	producerWentOn
	supersededCommit
	sweptOldCluster

	branchCount
)

func (b branch) String() string {
	return [branchCount]string{
		acknowledged:           "write acknowledged with acks=all",
		deduplicated:           "repeated write recognised",
		readFromFollower:       "read from a follower",
		readFromArchive:        "read from the archive",
		truncated:              "follower truncated",
		sentAfterDeposal:       "answer sent after its leader was deposed",
		restartedFromArchive:   "follower started at the archive's end",
		isrShrunk:              "leader shrank its ISR",
		isrGrown:               "leader grew its ISR",
		electedFromISR:         "election from the ISR",
		electedFromELR:         "election from the ELR",
		electedByReports:       "election by reports after crashes",
		electedAfterWipe:       "election after every eligible log was lost",
		electedUnclean:         "unclean election",
		permittedLoss:          "election that was allowed to lose records",
		restored:               "leader restored from the archive",
		rebuilt:                "damaged replica rebuilt",
		wentOffline:            "replica went offline",
		uploaded:               "segment archived",
		fencedCommit:           "deposed leader's upload fenced",
		lateRecord:             "commit record written by a later leader",
		sweptOrphan:            "orphan swept",
		committedToSweep:       "root committed only to find orphans",
		compacted:              "objects compacted in the bucket",
		merged:                 "small objects merged",
		purgedTombstone:        "tombstone removed",
		expired:                "start moved by retention",
		deletedRecords:         "start moved by DeleteRecords",
		reassigned:             "reassignment finished",
		purged:                 "deleted topic purged",
		lateRequest:            "request landed after its caller gave up",
		staleController:        "controller's plan refused as stale",
		reloadedImage:          "image reloaded in full",
		revived:                "node revived after its lease",
		handedOver:             "clean stop with hand-over",
		diedAtDiskCall:         "crash between two disk calls",
		recoveredWithoutBucket: "recovery with the bucket down",
		prunedCatalog:          "replaced catalog deleted",
		clusterRestored:        "cluster restored from its bucket",
		lostTail:               "restore without the unarchived tail",
		diedInRestore:          "node restarted in mid-restore",
		restoredAgain:          "restored cluster given up in its turn",
		producerWentOn:         "producer went on after a restore",
		supersededCommit:       "commit record by a superseded cluster",
		sweptOldCluster:        "superseded cluster's object swept",
	}[b]
}

// Coverage counts how often each rare branch was reached.
type Coverage [branchCount]int

// All yields the name and count of every branch, reached or not.
func (c *Coverage) All() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for b, count := range c {
			if !yield(branch(b).String(), count) {
				return
			}
		}
	}
}
