package jsontree

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Style says how much of the way in which a value was written is kept.
type Style uint8

const (
	// AsWritten drops only white space.
	AsWritten Style = iota
	// Sorted puts members in the order of their names.
	Sorted
	// Comparable also gives equal numbers one spelling.
	Comparable
)

// Append writes the value on one line.
func (v *Value) Append(to []byte, style Style) []byte {
	switch v.kind {
	case String:
		return AppendString(to, v.Text)
	case Array:
		to = append(to, '[')
		for _, item := range v.Items {
			to = item.Append(Comma(to), style)
		}
		return append(to, ']')
	case Object:
		return append(AppendMembers(append(to, '{'), v.Members, style), '}')
	}
	if style == Comparable && v.kind == Number {
		return appendComparable(to, v.Text)
	}
	return append(to, v.Text...)
}

// appendComparable writes a number's significant digits and its exponent, without working it out.
func appendComparable(to []byte, number string) []byte {
	mantissa, written, _ := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(cmp.Or(written, "0"), 10, 32)
	if err != nil {
		return append(to, number...)
	}
	unsigned, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return append(to, '0')
	}
	if negative {
		to = append(to, '-')
	}
	return fmt.Appendf(to, "%se%d", strings.TrimLeft(digits, "0"), exponent+int64(len(whole)-len(digits)))
}

// Brief is the value's start, for a message.
func (v *Value) Brief() string { return fmt.Sprintf("%.60s", v.Append(nil, AsWritten)) }

// AppendMembers adds members to an open object.
func AppendMembers(to []byte, members []Member, style Style) []byte {
	if style != AsWritten {
		members = slices.SortedFunc(slices.Values(members),
			func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	}
	for _, member := range members {
		to = member.Value.Append(AppendName(to, member.Name), style)
	}
	return to
}

// Comma starts an item of an open array.
func Comma(to []byte) []byte {
	if last := to[len(to)-1]; last == '[' || last == '{' {
		return to
	}
	return append(to, ',')
}

// AppendName starts a member of an open object.
func AppendName(to []byte, name string) []byte { return append(AppendString(Comma(to), name), ':') }

// AppendString quotes UTF-8 with the fewest escapes, as Java's Jackson does. Stored forms depend on that.
func AppendString(to []byte, text string) []byte {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	to = append(to, '"')
	for _, b := range []byte(text) {
		if b >= ' ' && b != '"' && b != '\\' {
			to = append(to, b)
		} else if i := strings.IndexByte(escaped, b); i >= 0 {
			to = append(to, '\\', letters[i])
		} else {
			to = fmt.Appendf(to, `\u%04X`, b)
		}
	}
	return append(to, '"')
}
