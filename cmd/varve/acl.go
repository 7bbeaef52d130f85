package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth/acl"
)

func aclCommand() *cobra.Command {
	return group("acl", "Say who may do what", aclAddCommand(), aclListCommand(), aclDeleteCommand())
}

// aclChoice holds the flags that pick ACLs.
type aclChoice struct {
	principals, topics, groups, transactionalIDs []string
	hosts, operations                            []string
	cluster, prefixed, producer, consumer        bool
	allow, deny                                  bool
}

func (c *aclChoice) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&c.principals, "principal", nil, "a user's `NAME`, with or without User: before it; * is everybody")
	flags.StringSliceVar(&c.topics, "topic", nil, "a topic's `NAME`; * is all")
	flags.StringArrayVar(&c.groups, "group", nil, "a consumer group's `NAME`; * is all")
	flags.StringArrayVar(&c.transactionalIDs, "transactional-id", nil, "a transactional `ID`; * is all")
	flags.BoolVar(&c.cluster, "cluster", false, "the cluster itself")
	flags.BoolVar(&c.prefixed, "prefixed", false, "take the names as prefixes")
	flags.StringSliceVar(&c.operations, "operation", nil,
		"`OPERATIONS`: read, write, create, delete, alter, describe, describe-configs, alter-configs, cluster-action, idempotent-write or all")
	flags.BoolVar(&c.producer, "producer", false, "write, describe and create on the topics; write and describe on the transactional ids")
	flags.BoolVar(&c.consumer, "consumer", false, "read and describe on the topics; read on the groups")
	flags.StringSliceVar(&c.hosts, "host", nil, "the client's IP `ADDRESS`, or a range such as 10.0.0.0/8")
	flags.BoolVar(&c.allow, "allow", false, "ACLs that allow")
	flags.BoolVar(&c.deny, "deny", false, "ACLs that deny, and beat any that allow")
	cmd.MarkFlagsMutuallyExclusive("allow", "deny")
	cmd.MarkFlagsMutuallyExclusive("operation", "producer")
	cmd.MarkFlagsMutuallyExclusive("operation", "consumer")
}

func (c *aclChoice) resources() (resources []acl.Resource) {
	for i, names := range [][]string{c.topics, c.groups, c.transactionalIDs} {
		kind := []kmsg.ACLResourceType{kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId}[i]
		for _, name := range names {
			if kind == kmsg.ACLResourceTypeTopic {
				name = strings.TrimSpace(name)
			}
			resources = append(resources, acl.Resource{Type: kind, Name: name})
		}
	}
	if c.cluster {
		resources = append(resources, acl.Cluster())
	}
	return resources
}

// operationsOn returns those that the flags name for a type of resource, or ANY if they name none.
func (c *aclChoice) operationsOn(kind kmsg.ACLResourceType) (operations []kmsg.ACLOperation, _ error) {
	for _, word := range c.operations {
		operation, err := kmsg.ParseACLOperation(strings.TrimSpace(word))
		if err != nil || operation == kmsg.ACLOperationAny {
			return nil, fmt.Errorf("there is no operation %q; --help lists them", word)
		}
		operations = append(operations, operation)
	}
	if c.producer && (kind == kmsg.ACLResourceTypeTopic || kind == kmsg.ACLResourceTypeTransactionalId) {
		operations = append(operations, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe)
	}
	if c.producer && kind == kmsg.ACLResourceTypeTopic {
		operations = append(operations, kmsg.ACLOperationCreate)
	}
	if c.consumer && kind == kmsg.ACLResourceTypeTopic {
		operations = append(operations, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe)
	}
	if c.consumer && kind == kmsg.ACLResourceTypeGroup {
		operations = append(operations, kmsg.ACLOperationRead)
	}
	switch {
	case len(operations) > 0:
		return operations, nil
	case c.producer || c.consumer:
		return nil, errors.New("--producer goes with --topic and --transactional-id, and --consumer with --topic and --group")
	}
	return []kmsg.ACLOperation{kmsg.ACLOperationAny}, nil
}

// filters returns every combination of the flags. What they leave out matches anything.
func (c *aclChoice) filters(unprefixed kmsg.ACLResourcePatternType) (filters []acl.Filter, _ error) {
	base := acl.Filter{ResourcePatternType: kmsg.ACLResourcePatternTypeAny, PermissionType: kmsg.ACLPermissionTypeAny}
	if c.allow {
		base.PermissionType = kmsg.ACLPermissionTypeAllow
	} else if c.deny {
		base.PermissionType = kmsg.ACLPermissionTypeDeny
	}
	resources := c.resources()
	if len(resources) == 0 {
		resources = []acl.Resource{{Type: kmsg.ACLResourceTypeAny}}
	}
	for _, resource := range resources {
		f := base
		if f.ResourceType = resource.Type; resource.Type != kmsg.ACLResourceTypeAny {
			f.ResourceName, f.ResourcePatternType = &resource.Name, unprefixed
		}
		if c.prefixed && resource.Type != kmsg.ACLResourceTypeCluster {
			f.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
		}
		operations, err := c.operationsOn(resource.Type)
		if err != nil {
			return nil, err
		}
		for _, f.Principal = range eachOrAny(c.principals, principalOf) {
			for _, f.Host = range eachOrAny(c.hosts, strings.TrimSpace) {
				for _, f.Operation = range operations {
					filters = append(filters, f)
				}
			}
		}
	}
	return filters, nil
}

func eachOrAny(words []string, tidy func(string) string) (texts []*string) {
	if len(words) == 0 {
		return []*string{nil}
	}
	for _, word := range words {
		texts = append(texts, new(tidy(word)))
	}
	return texts
}

func principalOf(word string) string {
	kind, name, typed := strings.Cut(word, ":")
	switch {
	case !typed || strings.Contains(kind, "="): // a certificate's subject may hold a colon
		return "User:" + strings.TrimSpace(word)
	case strings.EqualFold(strings.TrimSpace(kind), "User"):
		return "User:" + strings.TrimSpace(name)
	}
	return word
}

// shownACL is an ACL as the verbs print it.
type shownACL struct {
	Principal  string `json:"principal"`
	Host       string `json:"host"`
	Permission string `json:"permission"`
	Operation  string `json:"operation"`
	Resource   string `json:"resource"`
	Pattern    string `json:"pattern"`
	Name       string `json:"name"`
	exactly    acl.Filter
}

func aclWord(name fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(name.String()), "_", "-")
}

// showACL takes a filter that leaves nothing open.
func showACL(f acl.Filter) shownACL {
	return shownACL{*f.Principal, *f.Host, aclWord(f.PermissionType), aclWord(f.Operation), aclWord(f.ResourceType), aclWord(f.ResourcePatternType), *f.ResourceName, f}
}

// sortedACLs also drops repeats.
func sortedACLs(acls []shownACL) []shownACL {
	compare := func(a, b shownACL) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Host, b.Host))
	}
	slices.SortFunc(acls, compare)
	return append([]shownACL{}, slices.CompactFunc(acls, func(a, b shownACL) bool { return compare(a, b) == 0 })...)
}

func tabulateACLs(p page, acls []shownACL) {
	p.row("PRINCIPAL", "HOST", "PERMISSION", "OPERATION", "RESOURCE", "PATTERN", "NAME")
	for _, a := range acls {
		p.row(a.Principal, a.Host, a.Permission, a.Operation, a.Resource, a.Pattern, a.Name)
	}
}

// changedACLs is the result of a verb that adds or deletes.
type changedACLs struct {
	ACLs   []shownACL `json:"acls"`
	DryRun bool       `json:"dry_run"`
}

func (s *session) printChangedACLs(result changedACLs, verb string) error {
	return s.print(result, func(p page) {
		if p.line("%s %s.", verb, count(len(result.ACLs), "ACL")); len(result.ACLs) > 0 {
			tabulateACLs(p, result.ACLs)
		}
	})
}
