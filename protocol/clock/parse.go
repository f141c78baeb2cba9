package clock

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseMs reads a record's time as common libraries write it, and returns milliseconds
// since 1970. It takes that number itself, ISO 8601 with a T or a blank, and the dates of
// HTTP and mail. Its error continues the sentence "the timestamp ...".
func ParseMs(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		return ms, nil
	}
	// A language with one type of number may write 1767225600000.0 or 1.7672256e12.
	if ms, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(ms) < 1<<53 {
		return int64(ms), nil
	}
	for _, layout := range []string{time.RFC1123Z, "Mon, 2 Jan 2006 15:04:05 GMT"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UnixMilli(), nil
		}
	}
	iso := plainISO(text)
	for _, local := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "20060102T150405", time.DateOnly} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if at, err := time.Parse(local+zone, iso); err == nil {
				return at.UnixMilli(), nil
			}
		}
		if _, err := time.Parse(local, iso); err == nil {
			return 0, errors.New("has no time zone; write it as 2026-01-31T09:30:00Z, or with an offset such as +01:00")
		}
	}
	return 0, errors.New("is neither a time with its zone, such as 2026-01-31T09:30:00Z, nor milliseconds since 1970")
}

// plainISO joins date, time and offset. It drops the zone's name that Java and Go put after the offset.
func plainISO(text string) string {
	text, _, _ = strings.Cut(strings.ToUpper(text), "[")
	parts := strings.Fields(strings.Replace(text, "T", " ", min(1, strings.Count(text[:min(len(text), 11)], "T"))))
	if len(parts) < 2 {
		return text
	}
	zone := ""
	if len(parts) > 2 {
		zone = strings.NewReplacer("UTC", "Z", "GMT", "Z").Replace(parts[2])
	}
	return parts[0] + "T" + parts[1] + zone
}
