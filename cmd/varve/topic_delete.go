package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

type deletedTopics struct {
	Topics []string `json:"topics"`
	DryRun bool     `json:"dry_run"`
}

func topicDeleteCommand() *cobra.Command {
	var c caution
	cmd := clientVerb(&cobra.Command{
		Use: "delete TOPIC...", Short: "Delete topics, on disk and in the bucket", Args: arguments(1, math.MaxInt),
		Example: "  varve topic delete scratch --dry-run\n  varve topic delete scratch trial --yes",
	}, func(s *session, args []string) error {
		names := slices.Compact(slices.Sorted(slices.Values(args)))
		for _, name := range names {
			if _, err := s.topic(name); err != nil {
				return err
			}
		}
		if err := c.confirm(s.cmd, fmt.Sprintf("delete %s for good, on disk and in the bucket", strings.Join(names, ", "))); err != nil {
			return err
		}
		result := deletedTopics{names, c.dryRun}
		var failure error
		if !c.dryRun {
			replies, err := s.admin.DeleteTopics(s.ctx, names...)
			if err != nil {
				return err
			}
			result.Topics = []string{}
			for _, reply := range replies.Sorted() {
				if reply.Err == nil {
					result.Topics = append(result.Topics, reply.Topic)
				} else {
					failure = errors.Join(failure, fmt.Errorf("%s: %w", reply.Topic, refusal(reply.Err, reply.ErrMessage)))
				}
			}
		}
		return errors.Join(failure, s.print(result, func(p page) {
			for _, name := range result.Topics {
				p.line("%s topic %s.", c.tense("Deleted", "Would delete"), name)
			}
		}))
	})
	c.addFlags(cmd)
	return cmd
}
