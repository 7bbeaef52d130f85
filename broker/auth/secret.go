package auth

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ReadSecret reads a password or a token as people save one: a byte-order mark, and the spaces and line ends around it,
// are no part of it. An error speaks of what, and never repeats the text.
func ReadSecret(what string, source io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(source, maxSecretBytes+1))
	secret := strings.TrimFunc(string(content), func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read %s: %w", what, err)
	case len(content) > maxSecretBytes:
		return "", fmt.Errorf("%s has more than %d bytes, which no password or token has", what, maxSecretBytes)
	case !utf8.ValidString(secret) || strings.ContainsRune(secret, 0):
		return "", fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", what)
	case secret == "":
		return "", fmt.Errorf("%s is empty", what)
	case strings.ContainsFunc(secret, unicode.IsControl):
		return "", fmt.Errorf("%s must hold one line, with no control character", what)
	}
	return secret, nil
}

// ReadSecretFile is [ReadSecret] for a file.
func ReadSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadSecret(path, file)
}
