// Package auth tests logins, users and the audit log from outside.
package auth
