package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth/acl"
	"varve/metadata/model"
)

func aclAddCommand() *cobra.Command {
	var choice aclChoice
	var c caution
	cmd := clientVerb(&cobra.Command{
		Use: "add", Short: "Allow or deny principals operations on topics, groups, transactional ids or the cluster", Args: arguments(0, 0),
		Example: "  varve acl add --principal alice --producer --topic orders\n" +
			"  varve acl add --principal bob --consumer --topic shop. --group shop. --prefixed\n" +
			"  varve acl add --principal bob --deny --operation read --topic shop.cards",
	}, func(s *session, _ []string) error {
		acls, err := choice.toAdd()
		if err != nil {
			return err
		}
		if !c.dryRun {
			if err := s.createACLs(acls); err != nil {
				return err
			}
		}
		return s.printChangedACLs(changedACLs{acls, c.dryRun}, c.tense("Added", "Would add"))
	})
	choice.addFlags(cmd)
	c.addDryRun(cmd)
	return cmd
}

// toAdd checks every ACL before any is sent, so that a mistake in one adds none.
func (c *aclChoice) toAdd() ([]shownACL, error) {
	switch {
	case len(c.principals) == 0:
		return nil, errors.New("say whom the ACL is for, with --principal")
	case len(c.resources()) == 0:
		return nil, errors.New("say what the ACL is about, with --topic, --group, --transactional-id or --cluster")
	case len(c.operations) == 0 && !c.producer && !c.consumer:
		return nil, errors.New("say what is allowed or denied, with --operation, --producer or --consumer")
	}
	if c.allow = !c.deny; len(c.hosts) == 0 {
		c.hosts = []string{acl.Wildcard}
	}
	filters, err := c.filters(kmsg.ACLResourcePatternTypeLiteral)
	if err != nil {
		return nil, err
	}
	var acls []shownACL
	for _, f := range filters {
		if err := checkNewACL(f); err != nil {
			return nil, err
		}
		acls = append(acls, showACL(f))
	}
	return sortedACLs(acls), nil
}

// checkNewACL also refuses what a broker would take, but is surely a mistake.
func checkNewACL(f acl.Filter) error {
	switch name := *f.ResourceName; {
	case !strings.HasPrefix(*f.Principal, "User:") || *f.Principal == "User:":
		return fmt.Errorf("no client is %q; write a user's name, or User:NAME", *f.Principal)
	case strings.HasSuffix(name, acl.Wildcard) && (name != acl.Wildcard || f.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed):
		return fmt.Errorf("%q would be taken letter for letter; write a prefix without * and with --prefixed, or * alone without it", name)
	case !acl.Applies(f.Operation, f.ResourceType):
		return fmt.Errorf("%s means nothing on a %s", aclWord(f.Operation), aclWord(f.ResourceType))
	}
	return acl.Check(model.ACL{Resource: f.ResourceType, Name: *f.ResourceName, Pattern: f.ResourcePatternType,
		Principal: *f.Principal, Host: *f.Host, Operation: f.Operation, Permission: f.PermissionType})
}

func (s *session) createACLs(acls []shownACL) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.exactly.ResourceType, ResourceName: a.Name, ResourcePatternType: a.exactly.ResourcePatternType,
			Principal: a.Principal, Host: a.Host, Operation: a.exactly.Operation, PermissionType: a.exactly.PermissionType})
	}
	reply, err := ask[*kmsg.CreateACLsResponse](s, request)
	if err != nil {
		return err
	}
	for _, result := range reply.Results {
		if err := codeRefusal(result.ErrorCode, result.ErrorMessage); err != nil {
			return err
		}
	}
	return nil
}
