// Package auth finds out who a client is: from a password, a token or a certificate. What the client may then do is
// for package acl to say.
package auth

import (
	"strings"

	"varve/metadata/model"
)

// Principal is who a client is, as ACLs name it: "User:alice".
type Principal string

const userPrefix = "User:"

// Anonymous is the principal of a client that has not shown who it is.
const Anonymous Principal = userPrefix + model.AnonymousName

// User returns the principal of that name.
func User(name string) Principal { return Principal(userPrefix + name) }

// Name returns the principal without its type, as quotas name it.
func (p Principal) Name() string { return strings.TrimPrefix(string(p), userPrefix) }
