package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"varve/metadata/balance"
)

type cancellation struct {
	Cancelled int  `json:"cancelled"`
	DryRun    bool `json:"dry_run"`
}

func clusterRebalanceCommand() *cobra.Command {
	var m mover
	var cancel bool
	cmd := clientVerb(&cobra.Command{
		Use: "rebalance", Short: "Spread replicas and leaders evenly over racks and brokers", Args: arguments(0, 0),
		Long:    "Spread replicas and leaders evenly over racks and running brokers, and wait until that is done.\nReplicas on a broker that is down or draining stay where they are.",
		Example: "  varve cluster rebalance --dry-run\n  varve cluster rebalance --throttle 50MiB --yes",
	}, func(s *session, _ []string) error {
		if cancel {
			return cancelMoves(s, &m.caution)
		}
		v, err := m.prepare(s)
		if err != nil {
			return err
		}
		moves := balance.Rebalance(v.layout())
		if err := m.agree(s, moves); err != nil {
			return err
		}
		if !m.dryRun {
			if err := m.carryOut(s, moves); err != nil {
				return err
			}
			if err := electPreferred(s); err != nil {
				return err
			}
		}
		return m.report(s, moves, "The running brokers are balanced.")
	})
	m.addFlags(cmd)
	cmd.Flags().BoolVar(&cancel, "cancel", false, "give up the moves that are under way, and lift their throttle")
	cmd.MarkFlagsMutuallyExclusive("cancel", "throttle")
	return cmd
}

// electPreferred passes over a partition whose first replica cannot lead just now: the controller returns to those.
func electPreferred(s *session) error {
	partitions, err := s.partitions()
	if err != nil {
		return err
	}
	var due kadm.TopicsSet
	for _, p := range partitions {
		if p.Leader != p.Replicas[0] && slices.Contains(p.ISR, p.Replicas[0]) {
			due.Add(p.Topic, p.Partition)
		}
	}
	if len(due) > 0 {
		_, err = s.admin.ElectLeaders(s.ctx, kadm.ElectPreferredReplica, due)
	}
	return err
}

func cancelMoves(s *session, c *caution) error {
	moving, err := s.moving()
	if err != nil {
		return err
	}
	var request kadm.AlterPartitionAssignmentsReq
	for _, topic := range moving {
		for _, p := range topic.Partitions {
			request.CancelAssign(topic.Topic, p.Partition)
		}
	}
	result := cancellation{countPartitions(moving), c.dryRun}
	if result.Cancelled > 0 {
		if err := c.confirm(s.cmd, "cancel "+count(result.Cancelled, "move")); err != nil {
			return err
		}
	}
	if !c.dryRun {
		if err := errors.Join(reassign(s, request), liftThrottle(s)); err != nil {
			return err
		}
	}
	return s.print(result, func(p page) { p.line("%s %s.", c.tense("Cancelled", "Would cancel"), count(result.Cancelled, "move")) })
}
