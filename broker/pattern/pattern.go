// Package pattern compiles the regular expressions that clients send, within bounds on what they compile to.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
)

// Compile returns a test for whether all of a text matches. Its errors do not repeat the expression.
func Compile(expression string) (matches func(text string) bool, _ error) {
	if len(expression) > maxBytes {
		return nil, fmt.Errorf("it may have %d bytes, not %d", maxBytes, len(expression))
	}
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err == nil && steps(parsed) > maxSteps {
		err = fmt.Errorf("it is longer than %d characters with its repetitions written out", maxSteps)
	}
	var compiled *regexp.Regexp
	if err == nil {
		compiled, err = regexp.Compile(expression)
	}
	if cause, ok := errors.AsType[*syntax.Error](err); ok {
		err = errors.New(cause.Code.String())
	}
	if err != nil {
		return nil, err
	}
	compiled.Longest() // so that the match is the whole text whenever it can be
	return func(text string) bool {
		span := compiled.FindStringIndex(text)
		return span != nil && span[1]-span[0] == len(text)
	}, nil
}

// steps is about how many instructions an expression compiles to. The parser bounds repetitions, so it cannot overflow.
func steps(re *syntax.Regexp) int {
	n := 0
	for _, sub := range re.Sub {
		n += steps(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpConcat:
		return n
	case syntax.OpCapture:
		return n + 2
	case syntax.OpRepeat:
		return n * max(re.Min, re.Max, 1)
	default:
		return n + 1
	}
}
