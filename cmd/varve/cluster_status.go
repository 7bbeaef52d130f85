package main

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type clusterStatus struct {
	ClusterID string           `json:"cluster_id"`
	Healthy   bool             `json:"healthy"`
	Brokers   []surveyedBroker `json:"brokers"`
	Quorum    quorum           `json:"quorum"`
	// Partitions counts all of them; Leaderless and UnderReplicated name some as TOPIC/PARTITION.
	Partitions      int      `json:"partitions"`
	Moving          int      `json:"moving"`
	Leaderless      []string `json:"leaderless"`
	UnderReplicated []string `json:"under_replicated"`
	RetentionPaused bool     `json:"retention_paused"`
}

func clusterStatusCommand() *cobra.Command {
	return clientVerb(&cobra.Command{
		Use: "status", Short: "Show the brokers, the voters and any partitions in trouble", Args: arguments(0, 0),
		Example: "  varve cluster status\n  varve cluster status --json | jq -e .healthy",
	}, func(s *session, _ []string) error {
		v, err := s.survey()
		if err != nil {
			return err
		}
		status := clusterStatus{ClusterID: v.clusterID, Brokers: v.brokers, Partitions: len(v.partitions),
			Leaderless: []string{}, UnderReplicated: []string{}}
		var moving []kmsg.ListPartitionReassignmentsResponseTopic
		if status.Quorum, err = s.quorum(); err != nil {
			status.Quorum.Error = err.Error()
		} else if moving, err = s.moving(); err != nil {
			return err
		}
		if status.RetentionPaused, err = s.retentionPaused(); err != nil {
			return err
		}
		status.Moving = countPartitions(moving)
		adding := map[string][]int32{}
		for _, topic := range moving {
			for _, p := range topic.Partitions {
				adding[fmt.Sprintf("%s/%d", topic.Topic, p.Partition)] = p.AddingReplicas
			}
		}
		for _, p := range v.partitions {
			name := fmt.Sprintf("%s/%d", p.Topic, p.Partition)
			if p.Leader < 0 {
				status.Leaderless = append(status.Leaderless, name)
			} else if len(p.ISR) < len(p.Replicas)-len(adding[name]) {
				status.UnderReplicated = append(status.UnderReplicated, name)
			}
		}
		status.Healthy = status.Quorum.healthy() && len(status.Leaderless)+len(status.UnderReplicated) == 0 &&
			!slices.ContainsFunc(v.brokers, func(b surveyedBroker) bool { return b.LogBytes == nil })
		return s.print(status, status.write)
	})
}

func (c clusterStatus) write(p page) {
	health := "is healthy"
	if !c.Healthy {
		health = "needs attention"
	}
	p.line("Cluster %s %s: %s, %s.", c.ClusterID, health, count(len(c.Brokers), "broker"), count(c.Partitions, "partition"))
	if c.Moving > 0 {
		p.line("Moving: %s", count(c.Moving, "partition"))
	}
	if c.RetentionPaused {
		p.line("Retention is paused until varve cluster resume-retention.")
	}
	writeSome(p, "Without a leader", c.Leaderless)
	writeSome(p, "With replicas out of sync", c.UnderReplicated)
	p.line("")
	p.row("BROKER", "ADDRESS", "RACK", "STATE", "LEADERS", "REPLICAS", "LOG SIZE", "DISK FREE")
	for _, b := range c.Brokers {
		p.row(b.ID, b.Address, b.Rack, b.State, b.Leaders, b.Replicas, size(b.LogBytes), size(b.FreeBytes))
	}
	p.line("")
	c.Quorum.write(p)
}

func writeSome(p page, heading string, names []string) {
	const shown = 8
	switch {
	case len(names) > shown:
		p.line("%s: %v and %d more", heading, names[:shown], len(names)-shown)
	case len(names) > 0:
		p.line("%s: %v", heading, names)
	}
}

func size(bytes *int64) string {
	if bytes == nil || *bytes < 0 {
		return ""
	}
	return humanize.IBytes(uint64(*bytes))
}
