package consumer

import (
	"slices"
	"strings"
)

// Sight is the topics that a member may know of. A nil one is all.
type Sight struct {
	// Scope is the same for members that see the same, and Version rises whenever what a scope sees may have changed.
	Scope     string
	Version   int64
	Describes func(topic string) bool
}

func (s *Sight) hides(topic string) bool { return s != nil && !s.Describes(topic) }

func (s *Sight) hidesAny(topics []string) bool {
	return s != nil && slices.ContainsFunc(topics, s.hides)
}

// version changes whenever the outcome of a search may.
func (s *Sight) version(topics Topics) int64 {
	if s == nil {
		return topics.Version()
	}
	return topics.Version() + s.Version
}

// A group keeps one match for each stored pattern. So that members who see different topics never share one, a
// stored pattern is the member's expression and then its scope. No expression holds the mark, which is not UTF-8.
const scopeMark = "\xff"

// scoped takes an expression or a stored pattern, and returns the pattern to store for this sight.
func (s *Sight) scoped(pattern string) string {
	if pattern = expression(pattern); s == nil || pattern == "" {
		return pattern
	}
	return pattern + scopeMark + s.Scope
}

func expression(pattern string) string {
	text, _, _ := strings.Cut(pattern, scopeMark)
	return text
}
