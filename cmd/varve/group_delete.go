package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

type deletedGroups struct {
	Groups []string `json:"groups"`
	DryRun bool     `json:"dry_run"`
}

func groupDeleteCommand() *cobra.Command {
	var c caution
	cmd := clientVerb(&cobra.Command{
		Use: "delete GROUP...", Short: "Delete groups that have no members, with their offsets", Args: arguments(1, math.MaxInt),
		Example: "  varve group delete trial --dry-run\n  varve group delete trial scratch --yes",
	}, func(s *session, args []string) error {
		names := slices.Compact(slices.Sorted(slices.Values(args)))
		for _, name := range names {
			m, err := s.membership(name)
			if err = cmp.Or(err, m.checkIdle()); err != nil {
				return err
			}
		}
		failure := c.confirm(s.cmd, "delete the offsets of "+strings.Join(names, ", "))
		if failure != nil {
			return failure
		}
		if !c.dryRun {
			names, failure = deleteGroups(s, names)
		}
		return errors.Join(failure, s.print(deletedGroups{names, c.dryRun}, func(p page) {
			for _, name := range names {
				p.line("%s group %s.", c.tense("Deleted", "Would delete"), name)
			}
		}))
	})
	c.addFlags(cmd)
	return cmd
}

// deleteGroups returns those that were deleted, and why the others were not.
func deleteGroups(s *session, names []string) ([]string, error) {
	deleted := []string{}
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
