package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type changedNode struct {
	Node   int32 `json:"node"`
	DryRun bool  `json:"dry_run"`
}

func clusterUnregisterCommand() *cobra.Command {
	var c caution
	cmd := clientVerb(&cobra.Command{
		Use: "unregister NODE", Short: "Forget a broker that is drained and stopped", Args: arguments(1, 1),
		Example: "  varve cluster unregister 4",
	}, func(s *session, args []string) error {
		node, err := parseNodeID(args[0])
		if err != nil {
			return err
		}
		v, err := s.survey()
		if err != nil {
			return err
		}
		for _, broker := range v.brokers {
			if broker.ID == node && broker.Replicas > 0 {
				return fmt.Errorf("broker %d holds %s; run varve cluster drain %d first", node, count(broker.Replicas, "replica"), node)
			}
			if broker.ID == node && broker.State != stateDown {
				return fmt.Errorf("broker %d is running; stop it first", node)
			}
		}
		if err := c.confirm(s.cmd, fmt.Sprintf("make the cluster forget node %d", node)); err != nil {
			return err
		}
		if !c.dryRun {
			reply, err := ask[*kmsg.UnregisterBrokerResponse](s, &kmsg.UnregisterBrokerRequest{BrokerID: node})
			if err == nil {
				err = codeRefusal(reply.ErrorCode, reply.ErrorMessage)
			}
			if err != nil {
				return err
			}
		}
		return s.print(changedNode{node, c.dryRun}, func(p page) { p.line("%s node %d.", c.tense("Unregistered", "Would unregister"), node) })
	})
	c.addFlags(cmd)
	return cmd
}
