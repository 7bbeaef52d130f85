package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func groupDeleteCommand() *cobra.Command {
	return deleteVerb(&cobra.Command{
		Use: "delete GROUP...", Short: "Delete groups that have no members, with their offsets",
		Example: "  varve group delete trial --dry-run\n  varve group delete trial scratch --yes",
	}, "group", "delete the offsets of %s", func(s *session, names []string) (deletion, error) {
		for _, name := range names {
			m, err := s.membership(name)
			if err = cmp.Or(err, m.checkIdle()); err != nil {
				return nil, err
			}
		}
		return func() ([]string, error) { return deleteGroups(s, names) }, nil
	})
}

func deleteGroups(s *session, names []string) (deleted []string, failure error) {
	replies, failure := s.admin.DeleteGroups(s.ctx, names...)
	for _, reply := range replies.Sorted() {
		if reply.Err != nil {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", reply.Group, refusal(reply.Err, reply.ErrMessage)))
			continue
		}
		deleted = append(deleted, reply.Group)
	}
	return deleted, failure
}
