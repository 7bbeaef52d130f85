package console

import (
	"fmt"
	"slices"

	"varve/metadata/model"
	"varve/metadata/quorum"
	"varve/wire/kafka"
)

// maxListedPartitions keeps the answer readable. The rest are counted.
const maxListedPartitions = 20

// quorumCost counts the raft members that answer, and not the nodes that run: a node that has lost its metadata
// folder serves clients for a while before it votes again.
func quorumCost(status quorum.Status, node kafka.NodeID) []string {
	voters, left, votes := 0, 0, false
	for _, member := range status.Members {
		if member.Learner {
			continue
		}
		if voters++; member.Node == node {
			votes = true
		} else if member.Committed >= 0 {
			left++
		}
	}
	if votes && left <= voters/2 {
		return []string{fmt.Sprintf("%d of %d voters would be left, which is no quorum", left, voters)}
	}
	return nil
}

// partitionCosts lists the partitions that would fall below their minimum of in-sync replicas. One that keeps its
// minimum elsewhere also keeps all its committed records.
func partitionCosts(image *model.Image, node kafka.NodeID) (costs []string) {
	short := 0
	for p := range image.Partitions() {
		left := len(slices.DeleteFunc(model.Without(p.ISR, node), func(other kafka.NodeID) bool { return !image.Usable(other) }))
		if !slices.Contains(p.Replicas, node) || left >= p.MinISR {
			continue
		}
		if short++; short <= maxListedPartitions {
			costs = append(costs, fmt.Sprintf("%s/%d would have %d in-sync replicas and needs %d", p.Topic, p.Index, left, p.MinISR))
		}
	}
	if short > maxListedPartitions {
		costs = append(costs, fmt.Sprintf("and %d more partitions", short-maxListedPartitions))
	}
	return costs
}
