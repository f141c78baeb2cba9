// Package bench holds Klamm's benchmarks, and the tests that keep its hot paths
// free of allocations.
//
// It is not offered to other programs.
package bench
