package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// aclsPerRequest keeps a DeleteAcls within a broker's limit on its size, however long the names are.
const aclsPerRequest = 500

func aclDeleteCommand() *cobra.Command {
	var choice aclChoice
	var c caution
	cmd := clientVerb(&cobra.Command{
		Use: "delete", Short: "Delete the ACLs that match all of the flags", Args: arguments(0, 0),
		Example: "  varve acl delete --principal alice --dry-run\n  varve acl delete --principal alice --producer --topic orders --yes",
	}, func(s *session, _ []string) error {
		if len(choice.principals) == 0 && len(choice.resources()) == 0 {
			return errors.New("say which ACLs to delete, with --principal, --topic, --group, --transactional-id or --cluster")
		}
		acls, err := s.findACLs(&choice, kmsg.ACLResourcePatternTypeLiteral)
		if err != nil {
			return err
		}
		if len(acls) == 0 {
			return errors.New("no ACL matches; varve acl list shows what there is, and those for a prefix need --prefixed")
		}
		action := "delete " + count(len(acls), "ACL")
		if denials := len(slices.DeleteFunc(slices.Clone(acls), func(a shownACL) bool { return a.exactly.PermissionType != kmsg.ACLPermissionTypeDeny })); denials > 0 {
			action += fmt.Sprintf(", among them %s, which may give access", count(denials, "denial"))
		}
		if err := c.confirm(s.cmd, action); err != nil {
			return err
		}
		if !c.dryRun {
			if err := s.deleteACLs(acls); err != nil {
				return err
			}
		}
		return s.printChangedACLs(changedACLs{acls, c.dryRun}, c.tense("Deleted", "Would delete"))
	})
	choice.addFlags(cmd)
	c.addFlags(cmd)
	return cmd
}

// deleteACLs names each one, so that none is deleted that was added since the user agreed.
func (s *session) deleteACLs(acls []shownACL) error {
	for some := range slices.Chunk(acls, aclsPerRequest) {
		request := kmsg.NewPtrDeleteACLsRequest()
		for _, a := range some {
			request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter(a.exactly))
		}
		reply, err := ask[*kmsg.DeleteACLsResponse](s, request)
		if err != nil {
			return err
		}
		for _, result := range reply.Results {
			if err := codeRefusal(result.ErrorCode, result.ErrorMessage); err != nil {
				return err
			}
		}
	}
	return nil
}
