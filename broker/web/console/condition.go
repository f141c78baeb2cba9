package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// condition compares one field of a JSON value with something, as in customer.id = 42.
// A path that meets a list goes on in each element, unless it names one by its number.
type condition struct {
	path []string
	// operator is empty if the field only has to be there.
	operator string
	operand  string
	// isQuoted says that the operand is text, even if it looks like a number.
	isQuoted bool
}

func parseCondition(text string) (*condition, error) {
	const name = `"(?:[^"\\]|\\.)*"|[^\s."=!<>~\[\]]+`
	parts := regexp.MustCompile(`(?s)^\$?((?:` + name + `|[.\[\]])+)\s*(?:(==|!=|<=|>=|[=<>~])\s*([^\s=<>].*))?$`).
		FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return nil, badRequestf("%.80q is not a condition; write a field, one of = != < <= > >= ~, and a value, as in customer.id = 42", text)
	}
	c := &condition{operator: parts[2], operand: parts[3]}
	for _, step := range regexp.MustCompile(name).FindAllString(parts[1], -1) {
		if step[0] == '"' && json.Unmarshal([]byte(step), &step) != nil {
			return nil, badRequestf("%.80s is not a name as JSON quotes it", step)
		}
		c.path = append(c.path, step)
	}
	if c.isQuoted = strings.HasPrefix(c.operand, `"`); c.isQuoted && json.Unmarshal([]byte(parts[3]), &c.operand) != nil {
		return nil, badRequestf("%.80s is not one quoted value", parts[3])
	}
	if !c.isQuoted && regexp.MustCompile(`(?i)\s(and|or|&&|\|\|)\s`).MatchString(c.operand) {
		return nil, badRequestf("give one condition; if %.80q is its value, put that in quotes", c.operand)
	}
	return c, nil
}

func (c *condition) isMetBy(data []byte) bool {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(&value) == nil && c.isMetAt(value, c.path)
}

func (c *condition) isMetAt(value any, path []string) bool {
	if len(path) == 0 && c.operator == "" {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		if len(path) == 0 {
			return c.operator == "!="
		}
		field, isThere := value[path[0]]
		return isThere && c.isMetAt(field, path[1:])
	case []any:
		if len(path) > 0 {
			if i, err := strconv.ParseUint(path[0], 10, 31); err == nil {
				return int(i) < len(value) && c.isMetAt(value[i], path[1:])
			}
		}
		return slices.ContainsFunc(value, func(element any) bool { return c.isMetAt(element, path) })
	}
	return len(path) == 0 && c.holdsFor(value)
}

func (c *condition) holdsFor(value any) bool {
	text := fmt.Sprint(cmp.Or[any](value, "null"))
	if c.operator == "~" {
		return strings.Contains(strings.ToLower(text), strings.ToLower(c.operand))
	}
	order, isComparable := c.compare(value, text)
	switch c.operator {
	case "=", "==":
		return isComparable && order == 0
	case "!=":
		return !isComparable || order != 0
	case "<", "<=":
		return isComparable && (order < 0 || order == 0 && c.operator == "<=")
	}
	return isComparable && (order > 0 || order == 0 && c.operator == ">=")
}

// compare also takes a string of digits for a number, since JSON often carries large ones so.
func (c *condition) compare(value any, text string) (order int, isComparable bool) {
	_, isString := value.(string)
	if c.isQuoted {
		return cmp.Compare(text, c.operand), isString
	}
	wanted, err := parseNumber(c.operand)
	if err != nil {
		return cmp.Compare(text, c.operand), isString || text == c.operand
	}
	found, err := parseNumber(text)
	if found == wanted && !strings.ContainsAny(text+c.operand, ".eE+") { // Whole numbers beyond 2^53 differ only in their digits.
		order = cmp.Compare(strings.TrimLeft(text, "-0"), strings.TrimLeft(c.operand, "-0"))
		return order * cmp.Compare(wanted, 0), err == nil
	}
	return cmp.Compare(found, wanted), err == nil
}

// parseNumber leaves words such as NaN and inf as text.
func parseNumber(text string) (float64, error) {
	if strings.Trim(text, "0123456789+-.eE") != "" {
		return 0, strconv.ErrSyntax
	}
	return strconv.ParseFloat(text, 64)
}
