package tools

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// LineFormat says how a line of text makes a record. With the zero value, the line is the value.
type LineFormat struct {
	// Separator, if set, ends the key. A line that begins with it has a null key.
	Separator string
	// JSON reads each line as a Record.
	JSON bool
	// KeyForSchema and ValueForSchema say that the field holds JSON, which a schema will encode.
	KeyForSchema, ValueForSchema bool
}

// LineError is a line that makes no record.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// LineReader reads one record from each line. Lines end in LF or CRLF, and a byte
// order mark at the start tells the encoding and is no part of a record.
type LineReader struct {
	// Line is the number of the line that was read last.
	Line int
	// Blank counts the lines passed over for being blank. Where the line is the value, none is.
	Blank int
	// Doubts tell of the first line of each kind that made a record, but maybe not the one meant.
	Doubts []string

	doubted map[string]bool
	format  LineFormat
	input   *bufio.Reader
	scanner *bufio.Scanner
	// searchedBytes of the unfinished line are known to hold no line feed.
	searchedBytes int
}

// NewLineReader returns a reader of input.
func NewLineReader(input io.Reader, format LineFormat) *LineReader {
	return &LineReader{doubted: map[string]bool{}, format: format, input: bufio.NewReader(input)}
}

func (r *LineReader) start() {
	var text io.Reader = r.input
	// The decoder waits for three bytes, which would hold back a short first line.
	if first, _ := r.input.Peek(1); len(first) == 1 && first[0] >= 0xef {
		text = transform.NewReader(text, unicode.BOMOverride(transform.Nop))
	}
	r.scanner = bufio.NewScanner(text)
	r.scanner.Buffer(make([]byte, 64<<10), MaxRecordBytes)
	r.scanner.Split(r.splitLine)
}

// splitLine is bufio.ScanLines, but searches no byte twice: a pipe brings a long line in many small reads.
func (r *LineReader) splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if !atEOF && bytes.IndexByte(data[r.searchedBytes:], '\n') < 0 {
		r.searchedBytes = len(data)
		return 0, nil, nil
	}
	r.searchedBytes = 0
	return bufio.ScanLines(data, atEOF)
}

// Next returns the next record, a *LineError, io.EOF, or the input's error.
func (r *LineReader) Next() (*kgo.Record, error) {
	if r.scanner == nil {
		r.start()
	}
	for r.scanner.Scan() && r.scanner.Err() == nil { // What is left when reading fails may be half a line.
		r.Line++
		line := r.scanner.Bytes()
		if r.blank(line) {
			r.Blank++
			continue
		}
		record, err := r.format.parse(append([]byte{}, line...))
		if err != nil {
			return nil, &LineError{r.Line, err}
		}
		if doubt := r.doubt(line, record); doubt != "" && !r.doubted[doubt] {
			r.doubted[doubt], r.Doubts = true, append(r.Doubts, fmt.Sprintf("line %d %s", r.Line, doubt))
		}
		return record, nil
	}
	switch err := r.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d: longer than %s", r.Line+1, FormatBytes(MaxRecordBytes))
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}

func (r *LineReader) doubt(line []byte, record *kgo.Record) string {
	const secondsIn2001, secondsIn2286 = 1e9, 1e10
	switch millis := record.Timestamp.UnixMilli(); {
	case len(line) == 0:
		return "is blank; each blank line made a record with an empty value"
	case r.Line == 1 && !r.format.JSON && bytes.Contains(line, []byte("\r")):
		return "has a carriage return inside, which was kept; only LF and CRLF end a line"
	case millis >= secondsIn2001 && millis < secondsIn2286:
		return "has a timestamp in 1970, which retention may delete at once; it must be in milliseconds, not seconds"
	}
	return ""
}

func (r *LineReader) blank(line []byte) bool {
	if r.format.Separator != "" && bytes.Contains(line, []byte(r.format.Separator)) {
		return false // The separator may be a space or a tab.
	}
	return r.format != LineFormat{} && len(bytes.TrimSpace(line)) == 0
}

func (f LineFormat) parse(line []byte) (*kgo.Record, error) {
	if f.JSON {
		record := new(Record)
		err := record.UnmarshalJSON(line)
		if err == nil && f.KeyForSchema {
			err = keepJSON(line, "key", &record.Key)
		}
		if err == nil && f.ValueForSchema {
			err = keepJSON(line, "value", &record.Value)
		}
		return (*kgo.Record)(record), err
	}
	if f.Separator == "" {
		return &kgo.Record{Partition: AnyPartition, Value: line}, nil
	}
	key, value, found := bytes.Cut(line, []byte(f.Separator))
	if !found {
		return nil, fmt.Errorf("no %q between a key and a value in %.40q", f.Separator, line)
	}
	if len(key) == 0 {
		key = nil
	}
	return &kgo.Record{Partition: AnyPartition, Key: key, Value: value}, nil
}
