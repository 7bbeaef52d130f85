package acl

import (
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/model"
)

// index is the ACLs of one revision, arranged so that a check reads only those that cover its resource and name its
// principal. It is never changed.
type index struct {
	revision   int64
	open       bool
	namesHosts bool
	// rules holds each pattern's rules by principal.
	rules map[pattern]map[string][]rule
	// prefixLengths are those of the prefixed patterns of each type, in rising order.
	prefixLengths map[kmsg.ACLResourceType][]int
	// granted is the patterns on which a principal is allowed something.
	granted map[grantee][]pattern
}

type pattern struct {
	kind     kmsg.ACLResourceType
	prefixed bool
	name     string
}

type grantee struct {
	principal string
	kind      kmsg.ACLResourceType
}

// rule is what the ACLs of one pattern and principal say of some hosts.
type rule struct {
	// hosts is the zero value for all.
	hosts           netip.Prefix
	allowed, denied operations
}

func newIndex(image *model.Image, open bool) *index {
	x := &index{revision: image.ACLsRevision(), open: open, rules: map[pattern]map[string][]rule{},
		prefixLengths: map[kmsg.ACLResourceType][]int{}, granted: map[grantee][]pattern{}}
	for acl := range image.ACLs() {
		x.add(acl)
	}
	for kind, lengths := range x.prefixLengths {
		slices.Sort(lengths)
		x.prefixLengths[kind] = slices.Compact(lengths)
	}
	return x
}

func (x *index) add(acl *model.ACL) {
	p := pattern{acl.Resource, acl.Pattern == kmsg.ACLResourcePatternTypePrefixed, acl.Name}
	if x.rules[p] == nil {
		if x.rules[p] = map[string][]rule{}; p.prefixed {
			x.prefixLengths[p.kind] = append(x.prefixLengths[p.kind], len(p.name))
		}
	}
	hosts, err := parseHosts(acl.Host)
	if err != nil {
		return // it matches no client
	}
	x.namesHosts = x.namesHosts || hosts.IsValid()
	rules := x.rules[p][acl.Principal]
	if acl.Permission == kmsg.ACLPermissionTypeAllow && !slices.ContainsFunc(rules, func(r rule) bool { return r.allowed != 0 }) {
		to := grantee{acl.Principal, p.kind}
		x.granted[to] = append(x.granted[to], p)
	}
	at := slices.IndexFunc(rules, func(r rule) bool { return r.hosts == hosts })
	if at < 0 {
		at, rules = len(rules), append(rules, rule{hosts: hosts})
		x.rules[p][acl.Principal] = rules
	}
	if acl.Permission == kmsg.ACLPermissionTypeAllow {
		rules[at].allowed |= allowedBy(acl.Operation)
	} else {
		rules[at].denied |= namedBy(acl.Operation)
	}
}

// verdict sums up the ACLs that cover a resource.
type verdict struct {
	allowed, denied operations
	// covered says that there is one, for whatever principal.
	covered bool
}

func (r Rights) permitted(resource Resource) operations {
	var v verdict
	r.judge(&v, pattern{kind: resource.Type, name: resource.Name})
	if r.judgeShared(&v, resource); !v.covered && r.index.open {
		return allOperations
	}
	return v.allowed &^ v.denied
}

// judgeShared adds the patterns that cover a resource and every name that begins with its name.
func (r Rights) judgeShared(v *verdict, resource Resource) {
	r.judge(v, pattern{kind: resource.Type, name: Wildcard})
	for _, length := range r.index.prefixLengths[resource.Type] {
		if length > len(resource.Name) {
			break
		}
		r.judge(v, pattern{resource.Type, true, resource.Name[:length]})
	}
}

func (r Rights) judge(v *verdict, p pattern) {
	byPrincipal := r.index.rules[p]
	if byPrincipal == nil {
		return
	}
	v.covered = true
	for _, principal := range [...]string{r.principal, everyone} {
		for _, rule := range byPrincipal[principal] {
			if !rule.hosts.IsValid() || rule.hosts.Contains(r.host) {
				v.allowed, v.denied = v.allowed|rule.allowed, v.denied|rule.denied
			}
		}
	}
}
