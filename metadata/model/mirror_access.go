package model

import (
	"bytes"
	"iter"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Access is who may use a cluster, for what and how much.
type Access struct {
	Users    []*User  `json:"users,omitempty"`
	ACLs     []*ACL   `json:"acls,omitempty"`
	Quotas   []*Quota `json:"quotas,omitempty"`
	DecoyKey string   `json:"decoy_key,omitempty"`
}

// Access shares the image's values.
func (m *Image) Access() Access {
	return Access{slices.Collect(m.Users()), slices.Collect(m.ACLs()), slices.Collect(m.Quotas()), string(m.DecoyKey())}
}

// MirrorAccess takes the image a step towards another cluster's access, and returns an empty transaction once it is there.
// It takes several steps only for thousands of changes, and then what narrows access comes first.
func MirrorAccess(image *Image, want Access) Txn {
	var narrowing, widening []Put
	add := func(narrows bool, write Put) {
		if narrows {
			narrowing = append(narrowing, write)
		} else {
			widening = append(widening, write)
		}
	}
	for write, user := range differences(image.users, usersKey, want.Users, func(u *User) string { return url.PathEscape(u.Name) }) {
		add(image.User(user.Name) != nil, write)
	}
	for write, acl := range differences(image.acls, aclsKey, want.ACLs, func(a *ACL) string { return digest(a) }) {
		add(write.Value != nil && acl.Permission == kmsg.ACLPermissionTypeDeny || write.Value == nil && acl.Permission == kmsg.ACLPermissionTypeAllow, write)
	}
	for write := range differences(image.quotas, quotasKey, want.Quotas, func(q *Quota) string { return digest(q.Entity) }) {
		add(true, write)
	}
	if want.DecoyKey != "" && want.DecoyKey != string(image.DecoyKey()) {
		add(true, Put{Key: decoyKey, Value: encode(decoy{Key: want.DecoyKey})})
	}
	var txn Txn
	size := 0
	for i, write := range slices.Concat(narrowing, widening) {
		if size += len(write.Key) + len(write.Value); i == maxAccessWrites || i > 0 && size > maxAccessBytes {
			break
		}
		if write.Value == nil {
			txn.Deletes = append(txn.Deletes, Delete{Key: write.Key})
		} else {
			txn.Puts = append(txn.Puts, write)
		}
	}
	return image.quotas.seal(image.acls.seal(image.users.seal(txn, usersKey), aclsKey), quotasKey)
}

// RestoreAccess is [MirrorAccess] during a restore. It does nothing once the restore is over.
func RestoreAccess(image *Image, want Access) Txn {
	if image.cluster.Restoring == "" {
		return Txn{}
	}
	txn := MirrorAccess(image, want)
	txn.compare(clusterKey, image.cluster.Revision)
	return txn
}

// differences yields the writes that make a roster hold just these members, each with its member. A deletion has no value.
func differences[V any](r roster[V], key string, want []*V, nameOf func(*V) string) iter.Seq2[Put, *V] {
	return func(yield func(Put, *V) bool) {
		wanted := make(map[string]bool, len(want))
		for _, member := range want {
			if member == nil || wanted[nameOf(member)] {
				continue
			}
			name, value := nameOf(member), encode(member)
			if wanted[name] = true; !bytes.Equal(value, encode(r.members.get(name))) && !yield(Put{Key: key + "/" + name, Value: value}, member) {
				return
			}
		}
		for member := range r.members.values() {
			if name := nameOf(member); !wanted[name] && !yield(Put{Key: key + "/" + name}, member) {
				return
			}
		}
	}
}
