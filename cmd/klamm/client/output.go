package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// output is where a command prints: results to standard output, and everything else
// to standard error. A failure to write shows when out is flushed.
type output struct {
	out  *bufio.Writer
	err  io.Writer
	json bool
	// terminal is true when a person reads standard output, and columns is then its width.
	terminal bool
	columns  int

	began time.Time
	bar   *progressbar.ProgressBar
}

func newOutput(cmd *cobra.Command, asJSON bool) *output {
	o := &output{out: bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), err: cmd.ErrOrStderr(), json: asJSON, began: time.Now()}
	if o.terminal = isTerminal(cmd.OutOrStdout()); o.terminal {
		o.columns, _, _ = term.GetSize(int(cmd.OutOrStdout().(*os.File).Fd()))
	}
	return o
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// unsafeRune is one that could steer a terminal or rearrange a line.
func unsafeRune(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable writes control characters, and bytes that are not UTF-8, as Go would in a string.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafeRune) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unsafeRune(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

// printableJSON escapes what JSON lets stand but a terminal would act on. The meaning stays the same.
func printableJSON(document []byte) []byte {
	safe := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if r != '\n' && unsafeRune(r) && utf16.RuneLen(r) == 1 {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

// result prints value as JSON if that was asked for, and otherwise calls forPeople.
func (o *output) result(value any, forPeople func()) error {
	o.clearProgress()
	if !o.json {
		forPeople()
		return nil
	}
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := o.out.Write(printableJSON(document.Bytes()))
	return err
}

func (o *output) line(format string, args ...any) {
	fmt.Fprintln(o.out, printable(fmt.Sprintf(format, args...)))
}

// paragraph breaks text at the terminal's edge, and indents later lines as far as lead reaches.
func (o *output) paragraph(lead, text string) {
	indent := strings.Repeat(" ", len(lead))
	line := ""
	for word := range strings.SplitSeq(printable(text), " ") {
		if o.columns > 0 && line != "" && len(lead)+utf8.RuneCountInString(line+word) >= o.columns {
			o.line("%s%s", lead, strings.TrimSuffix(line, " "))
			lead, line = indent, ""
		}
		line += word + " "
	}
	o.line("%s%s", lead, strings.TrimSuffix(line, " "))
}

// note tells the person something that is no part of the result.
func (o *output) note(format string, args ...any) {
	o.clearProgress()
	_ = o.out.Flush() // The writer keeps its error for the last flush.
	fmt.Fprintln(o.err, printable(fmt.Sprintf(format, args...)))
}

// table prints rows under a heading whose columns are parted by "|". An empty cell shows as "-".
func (o *output) table(heading string, rows [][]any) {
	table := tabwriter.NewWriter(o.out, 0, 0, 2, ' ', 0)
	if heading != "" {
		fmt.Fprintln(table, strings.ReplaceAll(heading, "|", "\t"))
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = printable(fmt.Sprint(cell)); cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // As in note.
}

// plainNumber writes an offset or an id so that it can be pasted into a flag. Unknown is empty.
func plainNumber[N int32 | int64](n N) string {
	if n < 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// progressDelay keeps quick work from flashing a bar.
const progressDelay = 300 * time.Millisecond

// progress draws a bar on a terminal, or a spinner when total is negative.
func (o *output) progress(label string, done, total int64) {
	if o.bar == nil {
		if total == 0 || time.Since(o.began) < progressDelay || !isTerminal(o.err) {
			return
		}
		o.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(o.err), progressbar.OptionClearOnFinish(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(20),
			progressbar.OptionSpinnerType(14), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetElapsedTime(total > 0), progressbar.OptionSetPredictTime(total > 0))
	}
	o.bar.Describe(printable(label))
	_ = o.bar.Set64(done) // Progress is a courtesy.
}

func (o *output) clearProgress() {
	if o.bar != nil {
		_, o.bar = o.bar.Clear(), nil
	}
}

// confirm asks a question on standard error, and returns an error unless the answer is yes.
func (s *session) confirm(format string, args ...any) error {
	s.clearProgress()
	if err := s.out.Flush(); err != nil {
		return err
	}
	fmt.Fprint(s.err, printable(fmt.Sprintf(format, args...)), " [y/N] ")
	answers := make(chan string, 1)
	go func() { // Reading cannot be cancelled, so after a signal this ends with the process.
		answer, _ := bufio.NewReader(s.cmd.InOrStdin()).ReadString('\n')
		answers <- answer
	}()
	select {
	case <-s.ctx.Done():
		fmt.Fprintln(s.err)
		return context.Cause(s.ctx)
	case answer := <-answers:
		if !s.interactive() || !strings.HasSuffix(answer, "\n") {
			fmt.Fprintln(s.err)
		}
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
			return errors.New("nothing was changed; --yes goes ahead without asking")
		}
		return nil
	}
}

func (s *session) interactive() bool { return isTerminal(s.cmd.InOrStdin()) }

// isFile is false for a pipe, whose other end may be printing to the terminal.
func isFile(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}
