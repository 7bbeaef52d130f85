package api

import "slices"

// firstOfEach drops, in place, the items of a request whose key an earlier one has.
func firstOfEach[T any, K comparable](items []T, key func(T) K) []T {
	seen := make(map[K]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}

func itself[T any](item T) T { return item }
