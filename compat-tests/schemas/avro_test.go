package schemas

import (
	"encoding/hex"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// avroGenerator makes one valid schema.
type avroGenerator struct{ defined []string }

// avroType is a type with what a union tells it by, and a value that may be its default, if there is one.
type avroType struct {
	schema   any
	label    string
	defaults []any
}

func (g *avroGenerator) generate(d dice, depth int, inUnion bool) avroType {
	switch kind := d.throw("kind", 12); {
	case depth == 0 && !inUnion && kind > 2, depth < 3 && kind < 2:
		return g.record(d, depth)
	case depth < 4 && !inUnion && (kind == 2 || kind == 3 || kind == 4):
		return g.union(d, depth)
	case depth < 4 && kind == 5:
		inner := g.generate(d.at("element"), depth+1, false).schema
		return pick(d, "container", avroType{object{"type": "array", "items": inner}, "array", []any{[]any{}}},
			avroType{object{"type": "map", "values": inner}, "map", []any{object{}}})
	case kind == 6:
		return g.enum(d)
	case kind == 7 && len(g.defined) > 0:
		name := pick(d, "known", g.defined...)
		return avroType{name, name, nil}
	case kind == 8 && d.oneIn(2, "fixed"):
		s, name := g.named(d, "fixed")
		s["size"] = 1 + d.throw("size", 2)
		return avroType{s, name, []any{"ab"[:s["size"].(int)]}}
	}
	name := pick(d, "primitive", "null", "boolean", "int", "int", "long", "long", "float", "double", "string", "bytes")
	value := object{"boolean": true, "int": 1, "long": 2, "float": 1.5, "double": 2.5, "string": "é\n", "bytes": "ÿ"}[name]
	if logical := (object{"int": "date", "long": "timestamp-millis"})[name]; logical != nil && d.oneIn(3, "logical") {
		return avroType{object{"type": name, "logicalType": logical}, name, []any{value}}
	}
	return avroType{name, name, []any{value}}
}

func (g *avroGenerator) named(d dice, kind string) (s object, name string) {
	name = pick(d, "namespace", "a.", "a.", "b.c.") + pick(d, "name", "P", "Q", "R", "S")
	for slices.Contains(g.defined, name) {
		name += "x"
	}
	g.defined, s = append(g.defined, name), object{"type": kind, "name": name}
	if d.oneIn(3, "aliased") {
		s["aliases"] = []string{pick(d, "alias", "P", "Q", "a.R", "b.c.S"), pick(d, "another", "R", "S", "a.P")}
	}
	if d.oneIn(5, "documented") {
		s["doc"], s["custom"] = "<\"\t\u0001>", object{"n": 1}
	}
	return s, name
}

func (g *avroGenerator) enum(d dice) avroType {
	s, name := g.named(d, "enum")
	symbols := []string{"A"}
	for _, symbol := range []string{"B", "C", "D"} {
		if d.oneIn(2, symbol) {
			symbols = append(symbols, symbol)
		}
	}
	if s["symbols"] = symbols; d.oneIn(3, "default") {
		s["default"] = "A"
	}
	return avroType{s, name, []any{"A"}}
}

func (g *avroGenerator) union(d dice, depth int) avroType {
	var branches, defaults []any
	var labels []string
	for i := range 1 + d.throw("branches", 4) {
		before := len(g.defined)
		branch := g.generate(d.at(fmt.Sprint(i)), depth+1, true)
		if slices.Contains(labels, branch.label) {
			g.defined = g.defined[:before]
			continue
		}
		branches, labels, defaults = append(branches, branch.schema), append(labels, branch.label), append(defaults, branch.defaults...)
	}
	return avroType{branches, "union", defaults}
}

func (g *avroGenerator) record(d dice, depth int) avroType {
	s, name := g.named(d, "record")
	fields := []object{}
	for _, fieldName := range []string{"a", "b", "c", "d"} {
		if d := d.at(fieldName); d.oneIn(2, "present") {
			inner := g.generate(d, depth+1, false)
			f := object{"name": fieldName, "type": inner.schema}
			if inner.defaults != nil && !d.oneIn(3, "no default") {
				f["default"] = pick(d, "value", inner.defaults...)
			}
			if d.oneIn(6, "renamed") {
				f["aliases"], f["order"] = []string{pick(d, "old", "a", "b", "c", "d", "e")}, "ignore"
			}
			fields = append(fields, f)
		}
	}
	s["fields"] = fields
	return avroType{s, name, nil}
}

func TestAvroAgreesWithJava(t *testing.T) {
	if *javaPairs == 0 {
		t.Skip("make schemas-avro runs it")
	}
	var lines []string
	for number := 0; len(lines) < *javaPairs*3/2; number++ {
		readerDice, writerDice := pairOfDice(number)
		reader := toJSON(new(avroGenerator).generate(readerDice, 0, false).schema)
		if writer := toJSON(new(avroGenerator).generate(writerDice, 0, false).schema); reader != writer {
			lines = append(lines, reader+"\t"+writer)
		}
	}
	var complaints strings.Builder
	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xss256k", "-cp", "installed/jars/*", "Judge.java")
	java.Stdin, java.Stderr = strings.NewReader(strings.Join(lines, "\n")), &complaints
	output, err := java.Output()
	require.NoError(t, err, complaints.String())
	answers := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	require.Len(t, answers, len(lines))

	tally, agreed := map[string]int{}, 0
	for i := 0; agreed < *javaPairs; i++ {
		require.Less(t, i, len(lines), "Java gave too few verdicts")
		readerText, writerText, _ := strings.Cut(lines[i], "\t")
		answer, writer := strings.Split(answers[i], "\t"), parse(t, schema.Avro, writerText)
		// Java gives no verdict if an alias matches two fields, even in records that no reader would pair.
		if answer[0] == "THROWS" {
			tally["no verdict from Java"]++
			continue
		}
		agreed++
		faults := parse(t, schema.Avro, readerText).CanRead(writer)
		require.Equal(t, answer[0] == "COMPATIBLE", len(faults) == 0, "reader %s\nwriter %s\n%v", readerText, writerText, faults)
		require.Equal(t, answer[1], writer.Text())
		if len(faults) == 0 {
			tally["compatible"]++
		} else {
			tally[faults[0].Rule]++
		}
		if payload, err := hex.DecodeString(answer[2]); err == nil {
			json, err := writer.Decode(payload)
			require.NoError(t, err, writerText)
			again, err := writer.Encode(json, "")
			require.NoError(t, err, "%s\n%s", writerText, json)
			require.Equal(t, answer[2], hex.EncodeToString(again), "%s\n%s", writerText, json)
			tally["values"]++
		}
	}
	t.Log(agreed, "pairs agree:", tally)
}
