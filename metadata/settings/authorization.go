package settings

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// Authorization says whether ACLs count, and for whom.
type Authorization struct {
	On bool
	// SuperUsers are principals, such as User:alice.
	SuperUsers   []string
	AllowIfNoACL bool

	mode, class string
}

func (a *Authorization) table() []setting {
	return []setting{
		{name: "varve.authorization", fallback: "auto", value: oneOf(func(mode string) { a.mode = mode }, "auto", "on", "off"),
			doc: "Whether ACLs are enforced. With auto they are if any listener authenticates its clients, or if authorizer.class.name is set."},
		{name: "authorizer.class.name", value: custom(kmsg.ConfigTypeString, a.setClass),
			doc: "Turns authorization on. It takes only " + standardAuthorizer + "."},
		{name: "super.users", value: custom(kmsg.ConfigTypeString, a.setSuperUsers),
			doc: "User:NAME;…: principals to whom no ACL applies. Semicolons part them, since a certificate's subject holds commas."},
		{name: "allow.everyone.if.no.acl.found", fallback: "false", value: boolean(&a.AllowIfNoACL),
			doc: "Lets every principal do anything to a resource that no ACL covers."},
	}
}

func (a *Authorization) setClass(text string) error {
	if text != "" && text != standardAuthorizer {
		return errors.New("there are no plug-ins; Varve's own authorizer is named " + standardAuthorizer)
	}
	a.class = text
	return nil
}

func (a *Authorization) setSuperUsers(text string) error {
	a.SuperUsers = nil
	for principal := range strings.SplitSeq(text, ";") {
		kind, name, _ := strings.Cut(principal, ":")
		switch kind, name = strings.TrimSpace(kind), strings.TrimSpace(name); {
		case strings.TrimSpace(principal) == "":
		case !strings.EqualFold(kind, "User") || name == "":
			return fmt.Errorf("write User:NAME, not %.80q", principal)
		case strings.Contains(strings.ToLower(name), "user:"):
			return errors.New("put a semicolon between principals")
		case name == "*":
			return errors.New("a super user is named in full; varve.authorization=off lets everybody do everything")
		default:
			a.SuperUsers = append(a.SuperUsers, "User:"+name)
		}
	}
	return nil
}

// resolve takes whether any listener authenticates its clients.
func (a *Authorization) resolve(authenticates bool) (warnings []string, err error) {
	a.On = a.mode == "on" || a.mode == "auto" && (authenticates || a.class != "")
	switch {
	case a.On:
	case a.class != "":
		return nil, errors.New("varve.authorization=off contradicts authorizer.class.name; remove one of them")
	case a.mode == "auto" && len(a.SuperUsers) > 0:
		warnings = append(warnings, "super.users has no effect: no listener authenticates, so everybody may do everything; set varve.authorization=on to change that")
	}
	return warnings, nil
}
