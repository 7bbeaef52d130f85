package settings

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// PrincipalRules turn a certificate's subject into a user's name, as ssl.principal.mapping.rules does in Kafka.
type PrincipalRules []principalRule

type principalRule struct {
	// pattern is nil for DEFAULT, which takes the subject as it is.
	pattern  *regexp.Regexp
	template string
	// letters is "L", "U" or empty.
	letters string
}

// Apply returns what the first rule that matches the whole subject makes of it, or false if none does.
func (rules PrincipalRules) Apply(subject string) (string, bool) {
	for _, rule := range rules {
		if rule.pattern == nil {
			return subject, true
		}
		groups := rule.pattern.FindStringSubmatchIndex(subject)
		if groups == nil {
			continue
		}
		name := string(rule.pattern.ExpandString(nil, rule.template, subject, groups))
		switch rule.letters {
		case "L":
			name = strings.ToLower(name)
		case "U":
			name = strings.ToUpper(name)
		}
		return name, true
	}
	return "", false
}

func (rules *PrincipalRules) table() []setting {
	return []setting{{name: "ssl.principal.mapping.rules", fallback: "DEFAULT", value: custom(kmsg.ConfigTypeString, rules.parse),
		doc: "RULE:PATTERN/REPLACEMENT/[L|U],… or DEFAULT: how a certificate's subject becomes a user's name. The first that matches counts."}}
}

var (
	ruleSyntax = regexp.MustCompile(`^(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,\s*|$)`)
	// replacementSyntax finds an escaped character, or a reference to a group.
	replacementSyntax = regexp.MustCompile(`\\.|\$\d`)
)

func (rules *PrincipalRules) parse(text string) error {
	if text == "" {
		return errors.New("write DEFAULT, or rules")
	}
	*rules = nil
	for text != "" {
		found := ruleSyntax.FindStringSubmatch(text)
		if found == nil {
			return fmt.Errorf("%.80q is not DEFAULT or RULE:PATTERN/REPLACEMENT/ with an optional L or U", text)
		}
		var rule principalRule
		if text = text[len(found[0]):]; strings.HasPrefix(found[0], "RULE:") {
			if _, err := regexp.Compile(found[1]); err != nil {
				return err
			}
			pattern, err := regexp.Compile("^(?:" + found[1] + ")$")
			if err != nil {
				return err
			}
			rule = principalRule{pattern, template(found[2], pattern.NumSubexp()), found[3]}
		}
		*rules = append(*rules, rule)
	}
	return nil
}

// template respells a replacement for Go. As in Kafka, a reference to a group that the pattern lacks is plain text.
func template(replacement string, groups int) string {
	return replacementSyntax.ReplaceAllStringFunc(replacement, func(part string) string {
		switch {
		case part[0] == '\\':
			return strings.ReplaceAll(part[1:], "$", "$$")
		case int(part[1]-'0') > groups:
			return "$" + part
		}
		return "${" + part[1:] + "}"
	})
}
