package main

import (
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth/acl"
)

func aclListCommand() *cobra.Command {
	var choice aclChoice
	cmd := clientVerb(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List ACLs; for a named resource, every one that covers it", Args: arguments(0, 0),
		Example: "  varve acl list --principal alice\n  varve acl list --topic orders --json",
	}, func(s *session, _ []string) error {
		acls, err := s.findACLs(&choice, kmsg.ACLResourcePatternTypeMatch)
		if err != nil {
			return err
		}
		return s.print(acls, func(p page) { tabulateACLs(p, acls) })
	})
	choice.addFlags(cmd)
	return cmd
}

// findACLs takes how to match a name that is not said to be a prefix.
func (s *session) findACLs(choice *aclChoice, unprefixed kmsg.ACLResourcePatternType) ([]shownACL, error) {
	filters, err := choice.filters(unprefixed)
	if err != nil {
		return nil, err
	}
	var acls []shownACL
	for _, f := range filters {
		reply, err := ask[*kmsg.DescribeACLsResponse](s, &kmsg.DescribeACLsRequest{ResourceType: f.ResourceType, ResourceName: f.ResourceName,
			ResourcePatternType: f.ResourcePatternType, Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType})
		if err != nil {
			return nil, err
		}
		if err := codeRefusal(reply.ErrorCode, reply.ErrorMessage); err != nil {
			return nil, err
		}
		for _, resource := range reply.Resources {
			for _, a := range resource.ACLs {
				acls = append(acls, showACL(acl.Filter{ResourceType: resource.ResourceType, ResourceName: &resource.ResourceName,
					ResourcePatternType: resource.ResourcePatternType, Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.PermissionType}))
			}
		}
	}
	return sortedACLs(acls), nil
}
