package tools

import (
	"fmt"
	"strconv"
	"strings"
)

// FormatCount writes a number for people: 1,234,567, or - for Unknown.
func FormatCount[N int | int32 | int64](n N) string {
	if n < 0 {
		return "-"
	}
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural writes a count and its noun: 1 key, 2 keys.
func Plural[N int | int32 | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return FormatCount(n) + " " + noun
}

// FormatBytes writes a size for people: 1.5 MiB, or - for Unknown.
func FormatBytes(bytes int64) string {
	if bytes < 0 {
		return "-"
	}
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, unit := float64(bytes)/1024, 0
	for ; size >= 1023.95; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

// FormatNumbers writes partitions or brokers in the given order, with runs shortened: 0-3,7.
func FormatNumbers(numbers []int32) string {
	var parts []string
	for i := 0; i < len(numbers); i++ {
		last := i
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		if last-i < 3 {
			parts = append(parts, fmt.Sprint(numbers[i]))
			continue
		}
		parts, i = append(parts, fmt.Sprintf("%d-%d", numbers[i], numbers[last])), last
	}
	return strings.Join(parts, ",")
}
