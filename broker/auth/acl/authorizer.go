// Package acl decides what a principal may do, by Kafka's rules: a super user may do anything, a denial beats any
// permission, and what nothing allows is denied.
package acl

import (
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth"
	"varve/metadata/model"
	"varve/metadata/settings"
)

// Authorizer is safe for concurrent use.
type Authorizer struct {
	on bool
	// open allows everything on a resource that no ACL covers.
	open       bool
	superUsers map[auth.Principal]bool

	building sync.Mutex
	index    atomic.Pointer[index]
}

// New returns the authorizer that a node's settings ask for.
func New(config settings.Authorization) *Authorizer {
	a := &Authorizer{on: config.On, open: config.AllowIfNoACL, superUsers: map[auth.Principal]bool{}}
	for _, principal := range config.SuperUsers {
		a.superUsers[auth.Principal(principal)] = true
	}
	a.index.Store(newIndex(model.NewImage(), a.open))
	return a
}

// On reports whether ACLs count. If not, everybody may do everything.
func (a *Authorizer) On() bool { return a.on }

// Rights returns what a principal may do from an IP address, by the ACLs of the image or of a later one. Unless
// the ACLs have changed, it allocates nothing.
func (a *Authorizer) Rights(image *model.Image, principal auth.Principal, host string) Rights {
	if !a.on || a.superUsers[principal] {
		return Rights{}
	}
	r := Rights{index: a.indexOf(image), principal: string(principal)}
	if r.index.namesHosts {
		addr, _ := netip.ParseAddr(host) // what is no address is matched only by *
		r.host = addr.Unmap().WithZone("")
	}
	return r
}

func (a *Authorizer) indexOf(image *model.Image) *index {
	if x := a.index.Load(); x.revision >= image.ACLsRevision() {
		return x
	}
	a.building.Lock()
	defer a.building.Unlock()
	if a.index.Load().revision < image.ACLsRevision() {
		a.index.Store(newIndex(image, a.open))
	}
	return a.index.Load()
}

// Rights is what one client may do at one moment. The zero value may do everything. Equal values give equal answers,
// and no answer allocates.
type Rights struct {
	index     *index
	principal string
	// host is left out while no ACL depends on it.
	host netip.Addr
}

// Unlimited reports whether the client is a super user, or authorization is off.
func (r Rights) Unlimited() bool { return r.index == nil }

// Allows reports whether the client may perform an operation on a resource.
func (r Rights) Allows(operation kmsg.ACLOperation, resource Resource) bool {
	return r.index == nil || r.permitted(resource).has(operation)
}

// Operations returns, as the bit field of Kafka's replies, all that the client may do to a resource.
func (r Rights) Operations(resource Resource) int32 {
	if r.index == nil {
		return int32(applicable(resource.Type))
	}
	return int32(r.permitted(resource) & applicable(resource.Type))
}

// AllowsOnSome reports whether the client may perform an operation on any resource of a type, existing or not.
func (r Rights) AllowsOnSome(operation kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	if r.Allows(operation, Resource{Type: kind}) { // only the wildcard covers the empty name
		return true
	}
	for _, principal := range [...]string{r.principal, everyone} {
		for _, p := range r.index.granted[grantee{principal, kind}] {
			var v verdict
			if r.judgeShared(&v, Resource{kind, p.name}); !p.prefixed {
				r.judge(&v, p)
			}
			if (v.allowed &^ v.denied).has(operation) {
				return true
			}
		}
	}
	return false
}

// Scope is equal for clients that have the same rights, and empty for those that have all. Version rises whenever
// the rights of a scope change.
func (r Rights) Scope() (scope string, version int64) {
	switch {
	case r.index == nil:
		return "", 0
	case r.host.IsValid():
		return r.host.String() + " " + r.principal, r.index.revision
	}
	return "* " + r.principal, r.index.revision
}
