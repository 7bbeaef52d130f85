package console

import (
	"fmt"
	"slices"

	"varve/metadata/model"
	"varve/wire/kafka"
)

// maxListedPartitions keeps the answer readable. The rest are counted.
const maxListedPartitions = 20

// costOfLosing lists what would be lost with a node and its disk. A partition that keeps its minimum of in-sync
// replicas elsewhere also keeps all its committed records.
func costOfLosing(image *model.Image, node kafka.NodeID) (costs []string) {
	others := func(nodes []kafka.NodeID) int {
		return len(slices.DeleteFunc(model.Without(nodes, node), func(other kafka.NodeID) bool { return !image.Usable(other) }))
	}
	if voters := image.Voters(); slices.Contains(voters, node) && others(voters) <= len(voters)/2 {
		costs = append(costs, fmt.Sprintf("%d of %d voters would be left, which is no quorum", others(voters), len(voters)))
	}
	short := 0
	for p := range image.Partitions() {
		if !slices.Contains(p.Replicas, node) || others(p.ISR) >= p.MinISR {
			continue
		}
		if short++; short <= maxListedPartitions {
			costs = append(costs, fmt.Sprintf("%s/%d would have %d in-sync replicas and needs %d", p.Topic, p.Index, others(p.ISR), p.MinISR))
		}
	}
	if short > maxListedPartitions {
		costs = append(costs, fmt.Sprintf("and %d more partitions", short-maxListedPartitions))
	}
	return costs
}
