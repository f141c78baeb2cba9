package controller

import "slices"

// Lists of broker ids are shared with images, so these never change their
// arguments. They keep the order of the first, and return nil for none.

func where(ids []int32, keep func(int32) bool) []int32 {
	var kept []int32
	for _, id := range ids {
		if keep(id) {
			kept = append(kept, id)
		}
	}
	return kept
}

func without(ids []int32, unwanted ...int32) []int32 {
	return where(ids, func(id int32) bool { return !slices.Contains(unwanted, id) })
}

func within(ids, allowed []int32) []int32 {
	return where(ids, func(id int32) bool { return slices.Contains(allowed, id) })
}

func union(ids, more []int32) []int32 { return slices.Concat(ids, without(more, ids...)) }

func containsAll(ids, wanted []int32) bool {
	return !slices.ContainsFunc(wanted, func(id int32) bool { return !slices.Contains(ids, id) })
}

// occurrences counts the items that share each key.
func occurrences[T any, K comparable](items []T, key func(T) K) map[K]int {
	counts := make(map[K]int, len(items))
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

func hasRepeats(ids []int32) bool {
	return len(occurrences(ids, func(id int32) int32 { return id })) < len(ids)
}
