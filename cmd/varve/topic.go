package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func topicCommand() *cobra.Command {
	return group("topic", "Create, inspect, change, write and read topics",
		topicCreateCommand(), topicListCommand(), topicDescribeCommand(), topicAlterCommand(), topicDeleteCommand(),
		topicProduceCommand(), topicConsumeCommand())
}

// parseAssignments reads the values of --set.
func parseAssignments(assignments []string) (map[string]*string, error) {
	values := map[string]*string{}
	for _, assignment := range assignments {
		key, value, found := strings.Cut(assignment, "=")
		if !found {
			return nil, fmt.Errorf("--set takes KEY=VALUE, not %q", assignment)
		}
		values[strings.ToLower(strings.TrimSpace(key))] = new(strings.TrimSpace(value))
	}
	return values, nil
}
