// Package jsontree holds JSON with its members in order and its numbers as written, both of which
// belong to a schema's identity.
package jsontree

import (
	"math/big"
	"strconv"
	"strings"
)

// Kind is one of JSON's six types.
type Kind uint8

// The kinds. Absent is that of a nil Value.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// Value is a piece of JSON. Its methods take nil for a member that is not there.
type Value struct {
	kind Kind
	// Text is a string's content, or else a scalar as it was written.
	Text    string
	Items   []*Value
	Members []Member
	// positions finds the members of a large object.
	positions map[string]int
}

// Member is a part of an object.
type Member struct {
	Name  string
	Value *Value
}

// NewString returns a string as a Value.
func NewString(text string) *Value { return &Value{kind: String, Text: text} }

// Kind returns the value's type.
func (v *Value) Kind() Kind {
	if v == nil {
		return Absent
	}
	return v.kind
}

// Get returns an object's member, or nil.
func (v *Value) Get(name string) *Value {
	if i := v.position(name); i >= 0 {
		return v.Members[i].Value
	}
	return nil
}

func (v *Value) position(name string) int {
	if v == nil {
		return -1
	}
	if v.positions != nil {
		return v.positions[name] - 1
	}
	for i, member := range v.Members {
		if member.Name == name {
			return i
		}
	}
	return -1
}

// set lets the last of a repeated name win, as Java's parsers do.
func (v *Value) set(name string, value *Value) {
	const fewMembers = 16
	if i := v.position(name); i >= 0 {
		v.Members[i].Value = value
		return
	}
	if v.Members = append(v.Members, Member{name, value}); len(v.Members) == fewMembers {
		v.positions = map[string]int{}
	}
	for i := len(v.positions); v.positions != nil && i < len(v.Members); i++ {
		v.positions[v.Members[i].Name] = i + 1
	}
}

// Str returns a string's content, and nothing for any other kind.
func (v *Value) Str() string {
	if v.Kind() != String {
		return ""
	}
	return v.Text
}

// IsTrue reports whether the value is the literal true.
func (v *Value) IsTrue() bool { return v.Kind() == Bool && v.Text == "true" }

// MaxDigits bounds the length and the exponent of a number, since 1e999999999 is short to write.
const MaxDigits = 1000

// Rat returns a number exactly. It is nil for any other kind, and past MaxDigits.
func (v *Value) Rat() *big.Rat {
	if v.Kind() != Number || len(v.Text) > MaxDigits {
		return nil
	}
	if i := strings.IndexAny(v.Text, "eE"); i >= 0 {
		if exponent, err := strconv.Atoi(v.Text[i+1:]); err != nil || exponent > MaxDigits || exponent < -MaxDigits {
			return nil
		}
	}
	number, _ := new(big.Rat).SetString(v.Text)
	return number
}
