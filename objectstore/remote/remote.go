// Package remote is what the stores of the three clouds share: their place in a bucket, their connections and limits,
// and the checks that keep a misleading reply from passing for data.
package remote

import (
	"fmt"

	"varve/objectstore"
)

// Folder returns what goes before each object's name, for a prefix that is empty or has no slash at either end.
func Folder(prefix string) (string, error) {
	if prefix == "" {
		return "", nil
	}
	if limit := maxKeyBytes - objectstore.MaxNameBytes; len(prefix) >= limit {
		return "", fmt.Errorf("the prefix must be shorter than %d bytes", limit)
	}
	if err := objectstore.CheckName(prefix); err != nil {
		return "", fmt.Errorf("the prefix is %w", err)
	}
	return prefix + "/", nil
}

// ClassFor returns the configured storage class for an object of that size, or none for a small one.
func ClassFor[Class ~string](class Class, size int64) Class {
	if size < minClassBytes {
		return ""
	}
	return class
}
