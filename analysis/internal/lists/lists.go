// Package lists has the steps over slices that the slices package lacks. None changes its argument.
package lists

import (
	"cmp"
	"slices"
)

// Where keeps the items that pass a test.
func Where[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

// Map gives a value of each item.
func Map[T, V any](items []T, of func(T) V) (values []V) {
	for _, item := range items {
		values = append(values, of(item))
	}
	return values
}

// Gather joins the lists of all items.
func Gather[T, V any](items []T, of func(T) []V) []V { return slices.Concat(Map(items, of)...) }

// Once leaves out the repeats of each value, and keeps the order.
func Once[T comparable](values []T) []T {
	return Map(Group(values, func(value T) T { return value }), func(alike []T) T { return alike[0] })
}

// Sum adds up a count of each item.
func Sum[T any](items []T, of func(T) int) (total int) {
	for _, item := range items {
		total += of(item)
	}
	return total
}

// Group gathers the items that share a key, in the order in which keys first appear.
func Group[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// Distinct lists each value once, sorted.
func Distinct[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// WithoutBlanks leaves out the empty texts.
func WithoutBlanks(texts []string) []string {
	return Where(texts, func(text string) bool { return text != "" })
}

// Pool adds up the items' counts, key by key.
func Pool[T any, K comparable](items []T, of func(T) map[K]int) map[K]int {
	pooled := map[K]int{}
	for _, item := range items {
		for key, count := range of(item) {
			pooled[key] += count
		}
	}
	return pooled
}
