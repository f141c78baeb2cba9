package client

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// offsetFlag takes the positions of kcat, rpk and kaf.
func offsetFlag(command *cobra.Command, what *tools.Range) {
	help := "as --from `POSITION`, and also -N for --last N, FROM:UNTIL, and end to follow from there"
	command.Flags().FuncP("offset", "o", help, func(text string) (err error) {
		if n, err := strconv.Atoi(text); err == nil && n < 0 {
			what.Last = -n
			return nil
		}
		synonyms := map[string]string{"beginning": "start", "oldest": "start", "earliest": "start", "newest": "end", "latest": "end"}
		text = cmp.Or(synonyms[text], text)
		if what.From, err = tools.ParsePosition(text, time.Now()); err == nil {
			what.Follow = what.Follow || text == "end"
			return nil
		}
		from, until, isRange := strings.Cut(text, ":")
		if !isRange {
			return err
		}
		if what.From, err = tools.ParsePosition(cmp.Or(from, "start"), time.Now()); err == nil {
			what.Until, err = tools.ParsePosition(cmp.Or(until, "end"), time.Now())
		}
		return err
	})
}

// recordFormat is a checked template, in which % and \ are each followed by one of their letters.
type recordFormat string

const formatHelp = "print by this `TEMPLATE`, with %t topic, %p partition, %o offset, %k key, %v or %s value, " +
	`%T or %d time in ms, %h headers, \n and \t`

var formatLetters = map[byte]string{'%': "tpokvsTdh%", '\\': `ntr\`}

func parseRecordFormat(template string) (recordFormat, error) {
	if !strings.Contains(template, "%") {
		return "", errors.New(`write a template such as '%k %v\n', or json`)
	}
	for i := 0; i < len(template); i++ {
		letters, isEscape := formatLetters[template[i]]
		if !isEscape {
			continue
		}
		if i++; i == len(template) || !strings.Contains(letters, template[i:i+1]) {
			return "", fmt.Errorf("after %c comes one of %s", template[i-1], letters)
		}
	}
	return recordFormat(template), nil
}

// render takes the key and the value apart from the record, since they may have been decoded.
func (f recordFormat) render(to []byte, record *kgo.Record, key, value []byte, terminal bool) []byte {
	data := func(to, data []byte) []byte {
		if terminal {
			return append(to, printable(string(data))...)
		}
		return append(to, data...)
	}
	for i := 0; i < len(f); i++ {
		if f[i] != '%' && f[i] != '\\' {
			to = append(to, f[i])
			continue
		}
		switch i++; f[i-1 : i+1] {
		case "%t":
			to = append(to, record.Topic...)
		case "%p":
			to = strconv.AppendInt(to, int64(record.Partition), 10)
		case "%o":
			to = strconv.AppendInt(to, record.Offset, 10)
		case "%T", "%d":
			to = strconv.AppendInt(to, record.Timestamp.UnixMilli(), 10)
		case "%k":
			to = data(to, key)
		case "%v", "%s":
			to = data(to, value)
		case "%h":
			to = data(to, joinHeaders(record.Headers))
		default:
			to = append(to, "%\\\n\t\r"[strings.IndexByte(`%\ntr`, f[i])])
		}
	}
	return to
}

func joinHeaders(headers []kgo.RecordHeader) (joined []byte) {
	for i, h := range headers {
		if i > 0 {
			joined = append(joined, ',')
		}
		joined = fmt.Appendf(joined, "%s=%s", h.Key, h.Value)
	}
	return joined
}
