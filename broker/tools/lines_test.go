package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	keyed     = LineFormat{Separator: ":"}
	jsonLines = LineFormat{JSON: true}
)

func readLines(input io.Reader, format LineFormat) (records []*kgo.Record, reader *LineReader, err error) {
	reader = NewLineReader(input, format)
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return records, reader, nil
		}
		if err != nil {
			return records, reader, err
		}
		records = append(records, record)
	}
}

func describe(records []*kgo.Record) string {
	show := func(data []byte) string {
		if data == nil {
			return "nil"
		}
		return "<" + string(data) + ">"
	}
	var all []string
	for _, r := range records {
		all = append(all, show(r.Key)+show(r.Value))
		for _, h := range r.Headers {
			all = append(all, h.Key+"="+show(h.Value))
		}
	}
	return strings.Join(all, " ")
}

func TestLines(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	for _, c := range []struct {
		format      LineFormat
		input, want string
	}{
		{LineFormat{}, "", ""},
		{LineFormat{}, "a\r\n\n \nb", "nil<a> nil<> nil< > nil<b>"},
		{LineFormat{}, "\xff\x00\n" + long, "nil<\xff\x00> nil<" + long + ">"},
		{LineFormat{}, "\ufeff\xff\n", "nil<\xff>"},
		{keyed, "\ufeffk:v:w\r\n\r\n:v\nk:", "<k><v:w> nil<v> <k><>"},
		{keyed, "\xff\xfek\x00:\x00\xe9\x00\r\x00\n\x00", "<k><é>"},
		{LineFormat{Separator: "\t"}, "\t\n \n", "nil<>"},
		{jsonLines, "\ufeff" + `{"key":7,"value":{"a": [12345678901234567890, 1.0]}}` + "\r\n \n", `<7><{"a": [12345678901234567890, 1.0]}>`},
		{jsonLines, `{"key":"","value":null,"headers":{"b":"1","a":null,"b":""}}`, "<>nil b=<1> a=nil b=<>"},
		{jsonLines, `{"key_base64":"/w==","value_base64":"","headers":null,"timestamp":null,"partition":null}`, "<\xff><>"},
		{jsonLines, `{"value":"\ud83d\ude00\ufffd\\ud800"}`, "nil<😀\ufffd\\ud800>"},
	} {
		records, _, err := readLines(iotest.HalfReader(strings.NewReader(c.input)), c.format)
		require.NoError(t, err)
		require.Equal(t, c.want, describe(records))
	}
}

func TestMalformedJSONIsRefusedWithItsLine(t *testing.T) {
	for line, message := range map[string]string{
		`{"value":1} {"value":2}`: "not one JSON object", `[1]`: "expected an object", `null`: "expected an object",
		`{"id":1}`: `unknown field "id"`, `{"Value":1}`: "unknown field", `{"key":"k"}`: "for a tombstone", `{"value":1,"value":2}`: "twice",
		`{"value":1,"value_base64":""}`: "give one of", `{"value_base64":"%"}`: "base64", `{"value_base64":[1]}`: "base64",
		"{\"value\":\"\xff\"}": "not UTF-8", `{"value":"\ud800"}`: "surrogate", `{"value":1,"partition":1.5}`: "partition",
		`{"value":1,"timestamp":1767225600000000}`: "milliseconds", `{"value":1,"timestamp":"1/2/2026"}`: "milliseconds",
		`{"value":1,"headers":"a=b"}`: `in "headers"`, `{"value":1,"headers":[{"value":"v"}]}`: `no "key"`,
	} {
		_, _, err := readLines(strings.NewReader("{\"value\":0}\n\n"+line), jsonLines)
		require.ErrorContains(t, err, "line 3: ", line)
		require.ErrorContains(t, err, message, line)
	}
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("k:v\r\n\n:"), false)
	f.Add([]byte(`{"key":{"a":1},"value_base64":"/w==","timestamp":"2026-01-01T00:00:00Z","partition":1,"headers":[{"key":"\ud83d\ude00"}]}`), true)
	f.Add([]byte("\ufeff"+`{"value":null,"headers":{"a":"b"},"timestamp":5}`+"\n"), true)
	f.Fuzz(func(t *testing.T, input []byte, asJSON bool) {
		format := keyed
		if asJSON {
			format = jsonLines
		}
		records, reader, err := readLines(bytes.NewReader(input), format)
		if err != nil {
			require.ErrorContains(t, err, fmt.Sprintf("line %d: ", len(records)+reader.Blank+1))
			return
		}
		require.Equal(t, reader.Line, len(records)+reader.Blank, "every line is accounted for")
		if len(input) > 0 && input[0] < 0xef {
			require.Equal(t, bytes.Count(bytes.TrimSuffix(input, []byte("\n")), []byte("\n"))+1, reader.Line)
		}
	})
}

func FuzzRecordJSON(f *testing.F) {
	f.Add([]byte("key"), []byte("\"\\\n\x00\u2028"), "\xff", uint32(5), uint8(0))
	f.Add([]byte{}, []byte{0xed, 0xa0, 0x80}, "", uint32(0), uint8(1))
	f.Fuzz(func(t *testing.T, key, value []byte, header string, number uint32, nulls uint8) {
		want := Record{Partition: int32(number >> 1), Timestamp: time.UnixMilli(int64(number)<<10 - 1)}
		if nulls&1 == 0 {
			want.Key = append([]byte{}, key...)
		}
		if nulls&2 == 0 {
			want.Value = append([]byte{}, value...)
		}
		want.Headers = []kgo.RecordHeader{{Key: header, Value: want.Value}}
		line := want.AppendJSON(nil)
		require.NotContains(t, string(line), "\n")
		var got Record
		require.NoError(t, got.UnmarshalJSON(line))
		require.Equal(t, want, got)
	})
}

func TestLikelyMistakesAreToldOnce(t *testing.T) {
	_, reader, err := readLines(strings.NewReader("a\rb\n\n\n"), LineFormat{})
	require.NoError(t, err)
	require.Len(t, reader.Doubts, 2)
	require.Contains(t, reader.Doubts[0], "line 1 has a carriage return")
	require.Contains(t, reader.Doubts[1], "line 2 is blank")

	_, reader, err = readLines(strings.NewReader(`{"value":1,"timestamp":1767225600000}`+"\n"+`{"value":1,"timestamp":1767225600}`), jsonLines)
	require.NoError(t, err)
	require.Len(t, reader.Doubts, 1)
	require.Contains(t, reader.Doubts[0], "line 2 has a timestamp in 1970")
}

func TestALineCutShortByAReadErrorMakesNoRecord(t *testing.T) {
	reader := NewLineReader(io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(io.ErrClosedPipe)), LineFormat{})
	record, err := reader.Next()
	require.NoError(t, err)
	require.Equal(t, "whole", string(record.Value))
	_, err = reader.Next()
	require.ErrorIs(t, err, io.ErrClosedPipe)
}
