package registry

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/klamm-io/klamm/broker/launch"
)

var (
	// A schema may stand between « and », where it needs no escapes.
	quotedSchema = regexp.MustCompile(`«(.*?)»`)
	timestamp    = regexp.MustCompile(`,"ts":\d+`)
	guid         = regexp.MustCompile(`,"guid":"[-0-9a-f]+"`)
)

// TestTranscripts runs each line of a "calls" block, which is METHOD PATH [BODY]. Calls alternate
// between two nodes, so each must see what the other wrote. "log" prints the topic.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata/transcripts", func(t *testing.T, path string) {
		inBubble(t, launch.Options{}, func(t *testing.T, cluster *launch.Cluster) {
			clients, calls := [2]client{newClient(t, cluster), newClient(t, cluster)}, 0
			datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
				if d.Cmd == "log" {
					return strings.ReplaceAll(strings.Join(readLog(t, cluster), "\n")+"\n", " \n", " null\n")
				}
				var output strings.Builder
				for line := range strings.Lines(d.Input) {
					parts := append(strings.SplitN(strings.TrimSpace(line), " ", 3), "")
					calls++
					status, reply := clients[calls%2].do(parts[0]+" "+parts[1], quoteSchemas(parts[2]))
					if reply = timestamp.ReplaceAllString(reply, ""); !d.HasArg("guids") {
						reply = guid.ReplaceAllString(reply, "")
					}
					fmt.Fprintln(&output, strings.TrimSpace(fmt.Sprint(status, " ", strings.ReplaceAll(reply, `\"`, "'"))))
				}
				return output.String()
			})
		})
	})
}

func quoteSchemas(text string) string {
	return quotedSchema.ReplaceAllStringFunc(text, func(schema string) string {
		return fmt.Sprintf("%q", strings.Trim(schema, "«»"))
	})
}
