package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func topicDeleteCommand() *cobra.Command {
	return deleteVerb(&cobra.Command{
		Use: "delete TOPIC...", Short: "Delete topics, on disk and in the bucket",
		Example: "  varve topic delete scratch --dry-run\n  varve topic delete scratch trial --yes",
	}, "topic", "delete %s for good, on disk and in the bucket", func(s *session, names []string) (deletion, error) {
		for _, name := range names {
			if _, err := s.topic(name); err != nil {
				return nil, err
			}
		}
		return func() ([]string, error) { return deleteTopics(s, names) }, nil
	})
}

func deleteTopics(s *session, names []string) (deleted []string, failure error) {
	replies, failure := s.admin.DeleteTopics(s.ctx, names...)
	for _, reply := range replies.Sorted() {
		if reply.Err == nil {
			deleted = append(deleted, reply.Topic)
		} else {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", reply.Topic, refusal(reply.Err, reply.ErrMessage)))
		}
	}
	return deleted, failure
}
