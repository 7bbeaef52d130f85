package main

import "github.com/spf13/cobra"

type listedTopic struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
	Internal   bool   `json:"internal"`
}

func topicListCommand() *cobra.Command {
	var internal bool
	cmd := clientVerb(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List topics", Args: arguments(0, 0),
		Example: "  varve topic list --brokers 10.0.0.1:9092 --json",
	}, func(s *session, _ []string) error {
		topics, err := s.admin.ListTopicsWithInternal(s.ctx)
		if err != nil {
			return err
		}
		listed := []listedTopic{}
		for _, t := range topics.Sorted() {
			if internal || !t.IsInternal {
				listed = append(listed, listedTopic{t.Topic, len(t.Partitions), t.Partitions.NumReplicas(), t.IsInternal})
			}
		}
		return s.print(listed, func(p page) {
			p.row("TOPIC", "PARTITIONS", "REPLICAS")
			for _, t := range listed {
				p.row(t.Name, t.Partitions, t.Replicas)
			}
		})
	})
	cmd.Flags().BoolVar(&internal, "internal", false, "include the coordinators' own topics")
	return cmd
}
