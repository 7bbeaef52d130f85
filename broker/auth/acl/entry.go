package acl

import (
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/model"
	"varve/wire/kafka"
)

// Check refuses, with INVALID_REQUEST, an ACL that cannot be stored or could never apply.
func Check(acl model.ACL) error {
	if err := model.CheckACL(acl); err != nil {
		return err
	}
	switch {
	case acl.Resource == kmsg.ACLResourceTypeAny, acl.Operation == kmsg.ACLOperationAny, acl.Permission == kmsg.ACLPermissionTypeAny,
		acl.Pattern != kmsg.ACLResourcePatternTypeLiteral && acl.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return kafka.Errorf(kerr.InvalidRequest, "ANY and MATCH are for filters, not for ACLs")
	case acl.Name == "":
		return kafka.Errorf(kerr.InvalidRequest, "an ACL's resource needs a name; * stands for all")
	case acl.Resource == kmsg.ACLResourceTypeCluster && acl.Name != ClusterName:
		return kafka.Errorf(kerr.InvalidRequest, "the cluster's name in an ACL is %s, not %.80q", ClusterName, acl.Name)
	case !strings.Contains(acl.Principal, ":"):
		return kafka.Errorf(kerr.InvalidRequest, "the principal %.80q lacks its type; write User:NAME", acl.Principal)
	}
	if _, err := parseHosts(acl.Host); err != nil {
		return kafka.Errorf(kerr.InvalidRequest, "the host %.80q is not *, an IP address or a range such as 10.0.0.0/8", acl.Host)
	}
	return nil
}

// parseHosts returns the zero value for all hosts. Like a client's address, an IPv4 range is taken out of its IPv6 form.
func parseHosts(text string) (netip.Prefix, error) {
	if text == Wildcard {
		return netip.Prefix{}, nil
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	const mappedBits = 96
	hosts, err := netip.ParsePrefix(text)
	if hosts.Addr().Is4In6() && hosts.Bits() >= mappedBits {
		hosts = netip.PrefixFrom(hosts.Addr().Unmap(), hosts.Bits()-mappedBits)
	}
	return hosts, err
}

// Filter selects ACLs. A nil text matches all, as does ANY.
type Filter kmsg.DeleteACLsRequestFilter

// Check refuses, with INVALID_REQUEST, a filter with a number that means nothing.
func (f *Filter) Check() error {
	if f.ResourceType < kmsg.ACLResourceTypeAny || f.ResourceType > kmsg.ACLResourceTypeUser ||
		f.ResourcePatternType < kmsg.ACLResourcePatternTypeAny || f.ResourcePatternType > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > lastOperation ||
		f.PermissionType < kmsg.ACLPermissionTypeAny || f.PermissionType > kmsg.ACLPermissionTypeAllow {
		return kafka.Errorf(kerr.InvalidRequest, "the filter has an unknown resource type, pattern type, operation or permission")
	}
	return nil
}

const lastOperation = kmsg.ACLOperationDescribeTokens

// Matches compares texts as they were written. With the pattern type MATCH, it takes every ACL that covers the name.
func (f *Filter) Matches(acl *model.ACL) bool {
	same := func(wanted *string, text string) bool { return wanted == nil || *wanted == text }
	switch {
	case f.ResourceType != kmsg.ACLResourceTypeAny && f.ResourceType != acl.Resource,
		f.Operation != kmsg.ACLOperationAny && f.Operation != acl.Operation,
		f.PermissionType != kmsg.ACLPermissionTypeAny && f.PermissionType != acl.Permission,
		!same(f.Principal, acl.Principal), !same(f.Host, acl.Host):
		return false
	case f.ResourcePatternType != kmsg.ACLResourcePatternTypeMatch:
		return same(f.ResourceName, acl.Name) && (f.ResourcePatternType == kmsg.ACLResourcePatternTypeAny || f.ResourcePatternType == acl.Pattern)
	case acl.Pattern == kmsg.ACLResourcePatternTypePrefixed:
		return f.ResourceName == nil || strings.HasPrefix(*f.ResourceName, acl.Name)
	}
	return same(f.ResourceName, acl.Name) || acl.Name == Wildcard
}
