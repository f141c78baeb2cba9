package client

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

func TestRecordsStayTextOnATerminal(t *testing.T) {
	record := &kgo.Record{Key: []byte("\x1b]0;é\a"), Value: []byte("a\n\u009b\u202e\x7f😀")}
	keyed := consumeFlags{keys: keyedFlags{true, "\t"}}
	require.Equal(t, `\x1b]0;é\a`+"\t"+`a\n\u009b\u202e\x7f😀`+"\n", string(keyed.format(nil, record, tools.Decoded{}, true)))
	require.Equal(t, string(record.Key)+"\t"+string(record.Value)+"\n", string(keyed.format(nil, record, tools.Decoded{}, false)))
	require.Equal(t, "\t<null>\n", string(keyed.format(nil, &kgo.Record{}, tools.Decoded{}, true)))

	asJSON := consumeFlags{json: true}
	require.Contains(t, string(asJSON.format(nil, record, tools.Decoded{}, true)), `"key":"\u001b]0;é\u0007","value":"a\n\u009b\u202e\u007f😀"`)
	require.JSONEq(t, string(asJSON.format(nil, record, tools.Decoded{}, false)), string(asJSON.format(nil, record, tools.Decoded{}, true)))
}
