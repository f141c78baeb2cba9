package suite

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxDescriptionBytes = 1500

// Transcript is what a case sent and received, in the order it read the replies.
type Transcript struct {
	Exchanges []Exchange
	// Prefix starts every name that the run made up.
	Prefix string
	// Aliases gives a stable name to each name or id that depends on the cluster.
	Aliases map[string]string
	// Varying holds the patterns given to T.Varies.
	Varying []string
}

// Exchange is one request and its reply.
type Exchange struct {
	// Request is a copy, decoded from the bytes that were sent.
	Request kmsg.Request
	// Response is nil if the broker closed the connection.
	Response kmsg.Response
	// Source is the file and line of the case that made it.
	Source string
}

func (tr *Transcript) describeLast() string {
	if len(tr.Exchanges) == 0 {
		return ""
	}
	return "last reply: " + Describe(tr.Exchanges[len(tr.Exchanges)-1].Response)
}

// Describe renders a request or reply for a failure message.
func Describe(message any) string {
	text, _ := json.Marshal(message)
	short := strings.NewReplacer(`,"UnknownTags":{}`, "", `"`, "").Replace(string(text))
	return fmt.Sprintf("%T%.*s", message, maxDescriptionBytes, short)
}

// callerOutsideSuite returns the position of the nearest caller in another package.
func callerOutsideSuite() string {
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	for {
		frame, more := frames.Next()
		if !more || filepath.Base(filepath.Dir(frame.File)) != "suite" {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}
