package jsonschema

import (
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// typeSet divides all values. A number is an integer or a fraction.
type typeSet uint8

const (
	nullType typeSet = 1 << iota
	booleanType
	integerType
	fractionType
	stringType
	arrayType
	objectType

	numberType = integerType | fractionType
	anyType    = objectType<<1 - 1
)

var typeNames = []struct {
	name string
	set  typeSet
}{
	{"object", objectType}, {"array", arrayType}, {"string", stringType}, {"number", numberType},
	{"integer", integerType}, {"boolean", booleanType}, {"null", nullType},
}

func typeNamed(name string) typeSet {
	for _, known := range typeNames {
		if known.name == name {
			return known.set
		}
	}
	return 0
}

func (t typeSet) String() string {
	switch t {
	case anyType:
		return "any value"
	case 0:
		return "no value"
	}
	var names []string
	for _, known := range typeNames {
		if t&known.set == known.set || known.set == numberType && t&fractionType != 0 {
			names, t = append(names, known.name), t&^known.set
		}
	}
	return strings.Join(names, " or ")
}

func typeOf(v *jsontree.Value) typeSet {
	switch v.Kind() {
	case jsontree.Null:
		return nullType
	case jsontree.Bool:
		return booleanType
	case jsontree.String:
		return stringType
	case jsontree.Array:
		return arrayType
	case jsontree.Object:
		return objectType
	}
	if !strings.ContainsAny(v.Text, ".eE") {
		return integerType
	}
	if number := v.Rat(); number != nil && number.IsInt() {
		return integerType
	}
	return fractionType
}

// keyOf is the same for values that JSON Schema calls equal.
func keyOf(v *jsontree.Value) string { return string(v.Append(nil, jsontree.Comparable)) }
