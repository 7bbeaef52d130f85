package model

import (
	"errors"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

// ACL allows or denies a principal an operation on some resources. Equal values are one ACL.
type ACL struct {
	Resource   kmsg.ACLResourceType        `json:"resource"`
	Name       string                      `json:"name"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
	Principal  string                      `json:"principal"`
	Host       string                      `json:"host"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
}

// ACLs yields every ACL, in an order that means nothing but is the same on every node.
func (m *Image) ACLs() iter.Seq[*ACL] { return m.acls.members.values() }

// ACLsRevision differs between two images of a cluster if their ACLs do.
func (m *Image) ACLsRevision() int64 { return m.acls.revision }

// CheckACL refuses, with INVALID_REQUEST, an ACL that cannot be stored. It does not judge what the ACL means.
func CheckACL(acl ACL) error {
	for _, name := range []string{acl.Name, acl.Principal, acl.Host} {
		if err := checkAccessName(kerr.InvalidRequest, "an ACL's resource name, principal and host", name); err != nil {
			return err
		}
	}
	_, resource := kmsg.ParseACLResourceType(acl.Resource.String())
	_, pattern := kmsg.ParseACLResourcePatternType(acl.Pattern.String())
	_, operation := kmsg.ParseACLOperation(acl.Operation.String())
	_, permission := kmsg.ParseACLPermissionType(acl.Permission.String())
	if errors.Join(resource, pattern, operation, permission) != nil {
		return kafka.Errorf(kerr.InvalidRequest, "the ACL has an unknown resource type, pattern type, operation or permission")
	}
	return nil
}

// CreateACLs adds those of the ACLs that are not there yet.
func CreateACLs(image *Image, acls ...ACL) (Txn, error) {
	var txn Txn
	seen := map[string]bool{}
	for _, acl := range acls {
		if err := CheckACL(acl); err != nil {
			return Txn{}, err
		}
		if name := digest(acl); !seen[name] && image.acls.members.get(name) == nil {
			seen[name] = true
			txn.put(aclsKey+"/"+name, acl)
		}
	}
	if image.acls.members.items.Len()+len(seen) > MaxACLs {
		return Txn{}, kafka.Errorf(kerr.PolicyViolation, "a cluster can have at most %d ACLs", MaxACLs)
	}
	return image.acls.seal(txn, aclsKey), nil
}

// DeleteACLs removes those of the ACLs that are there.
func DeleteACLs(image *Image, acls ...ACL) Txn {
	var txn Txn
	seen := map[string]bool{}
	for _, acl := range acls {
		if name := digest(acl); !seen[name] && image.acls.members.get(name) != nil {
			seen[name] = true
			txn.Deletes = append(txn.Deletes, Delete{Key: aclsKey + "/" + name})
		}
	}
	return image.acls.seal(txn, aclsKey)
}
