// Package heaptest lets a test bound work by its allocations, where a bound on time would be unsteady.
package heaptest

import "runtime"

// Allocated returns how many bytes some work took from the heap, freed or not.
func Allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
