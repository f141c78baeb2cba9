package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

func (f *filter) passes(r *kgo.Record) bool {
	shown, err := f.apply(r)
	return shown != nil && err == nil
}

func plainFilter(t require.TestingT, text, where string) *filter {
	f, err := newFilter(text, where, &decoder{})
	require.NoError(t, err)
	return f
}

func TestFilterIgnoresCaseAndLooksEverywhere(t *testing.T) {
	header := func(key, value string) []kgo.RecordHeader {
		return []kgo.RecordHeader{{Key: key, Value: []byte(value)}}
	}
	for _, r := range []*kgo.Record{{Key: []byte("xÄRGERx")}, {Value: []byte("\xffärger")}, {Headers: header("Ärger", "")}, {Headers: header("", "ärGER")}} {
		require.True(t, plainFilter(t, "Ärger", "").passes(r))
		require.False(t, plainFilter(t, "Arger", "").passes(r))
	}
}

func TestFilterFindsJSONHoweverItIsSpaced(t *testing.T) {
	for _, value := range []string{`{"n":1234,"s":"a b"}`, "{\n  \"n\" : 1234,\n  \"s\": \"a b\"\n}"} {
		r := &kgo.Record{Value: []byte(value)}
		for text, want := range map[string]bool{`"n": 1234`: true, `"n":1234,  "s"`: true, `"s": "a b"`: true, `"s": "ab"`: false, `"n": 1235`: false} {
			require.Equal(t, want, plainFilter(t, text, "").passes(r), text)
			require.Equal(t, value, string(r.Value))
		}
	}
}

const order = `{"id":12345678901234567891,"total":7.50,"state":"Paid","gift":false,"note":null,"big":"90","a.b":1,"say \"x\"":2,"zero":-0,"word":"NaN",
	"customer":{"id":-42},"items":[{"sku":"K-1"},{"sku":"K-2"}],"at":"2026-03-01T12:00:00Z"}`

func TestConditions(t *testing.T) {
	for want, conditions := range map[bool][]string{
		true: {
			"id = 12345678901234567891", "id > 12345678901234567890", "total = 7.5", "total<10", "total >= 7.5", "state = Paid", `state == "Paid"`,
			"state ~ pai", "gift = false", "note = null", "big < 100", `"a.b" = 1`, "$.customer.id <= -42", ".customer", "items.sku = K-2",
			"items[0].sku = K-1", "at > 2026-02", "state != 5", `"say \"x\"" = 2`, "zero = 0", "word = NaN",
			"customer != null",
		},
		false: {
			"id = 12345678901234567890", "total > 7.5", "state = paid", `total = "7.50"`, "state > 5", "customer.id > -42", "missing", "missing != 1",
			"items.1.sku = K-1", "items.2", "gift > a", "state.length = 4", "state = 0", "word < 5",
		},
	} {
		for _, where := range conditions {
			require.Equal(t, want, plainFilter(t, "", where).passes(&kgo.Record{Value: []byte(order)}), where)
		}
	}
	for _, where := range []string{"= 1", "a =", "a b", `a = "open`, "a <> 1", "a = 1 or a = 2"} {
		_, err := parseCondition(where)
		require.Error(t, err, where)
	}
}

func FuzzCondition(f *testing.F) {
	for _, where := range []string{`items[0]."sku" >= "K"`, "$.customer.id <= -42", "id=12345678901234567891", "state ~ pai", "total != 7.5", "note"} {
		f.Add(where, order)
	}
	f.Fuzz(func(t *testing.T, where, value string) {
		c, err := parseCondition(where)
		if err != nil {
			require.Equal(t, http.StatusBadRequest, statusOf(err))
			return
		}
		isMetWith := func(operator string) bool {
			other := *c
			other.operator = operator
			return other.isMetBy([]byte(value))
		}
		require.True(t, !c.isMetBy([]byte(value)) || isMetWith(""), "a field that compares is there")
		require.Equal(t, isMetWith("<") || isMetWith("="), isMetWith("<="))
		require.Equal(t, isMetWith(">") || isMetWith("="), isMetWith(">="))
	})
}

// FuzzConditionFindsItsField writes a condition as a user would copy it from a record.
func FuzzConditionFindsItsField(f *testing.F) {
	f.Add("a.b", "x and y", int64(-1<<63))
	f.Add("", "", int64(0))
	f.Fuzz(func(t *testing.T, name, text string, number int64) {
		for _, value := range []any{text, number} {
			record, _ := json.Marshal(map[string]any{name: value}) // these have a JSON form
			field, _ := json.Marshal(name)
			operand, _ := json.Marshal(value)
			for operator, want := range map[string]bool{"=": true, "!=": false, "<": false, ">=": true} {
				where := fmt.Sprintf("%s %s %s", field, operator, operand)
				require.Equal(t, want, plainFilter(t, "", where).passes(&kgo.Record{Value: record}), where)
			}
		}
	})
}

func TestAFilterFailsWithItsRegistry(t *testing.T) {
	asked := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked++
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	registry, err := sr.NewClient(sr.URLs(server.URL), sr.HTTPClient(server.Client()))
	require.NoError(t, err)
	f, err := newFilter("", "", (&console{Options: Options{Schemas: registry}}).newDecoder(t.Context()))
	require.NoError(t, err)
	record := &kgo.Record{Value: []byte("\x00\x00\x00\x00\x01\x06tea")}
	shown, err := f.apply(record)
	require.NoError(t, err)
	require.Contains(t, shown.Value.Problem, "the schema registry answered 401")
	f.text = []byte("coffee")
	_, err = f.apply(record)
	require.ErrorContains(t, err, "the schema registry answered 401")
	require.Equal(t, 1, asked)
}
