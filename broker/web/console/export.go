package console

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// sendTimeout frees the slot of a browser that has stopped reading.
const sendTimeout = time.Minute

var errExportsBusy = fmt.Errorf("%d exports are running, which is the limit; wait for one of them", maxExports)

// beginExport refuses to make a file that would lack a partition, since the file could not say so.
func (c *console) beginExport(ctx context.Context, client *kgo.Client, q query) (*reading, []tools.Span, error) {
	r, err := c.begin(ctx, client, q)
	if err != nil {
		return nil, nil, err
	}
	if len(r.Missing) > 0 {
		return nil, nil, fmt.Errorf("no leader answers for %s; export the others one by one, or wait", namePartitions(r.Missing))
	}
	spans, err := r.unread(ctx)
	return r, spans, err
}

// planExport lets the page show what is wrong, which a failed download cannot.
func (c *console) planExport(ctx context.Context, client *kgo.Client, q query) (any, error) {
	if len(c.exports) == maxExports {
		return nil, errExportsBusy
	}
	_, spans, err := c.beginExport(ctx, client, q)
	return offsetsIn(spans), err
}

// export sends every match of a search, in the lossless form of klamm consume --json.
func (c *console) export(w http.ResponseWriter, request *http.Request) {
	select {
	case c.exports <- struct{}{}:
		defer func() { <-c.exports }()
	default:
		reply(w, nil, errExportsBusy)
		return
	}
	ctx, value := request.Context(), request.FormValue
	client, err := c.newClient(ctx, changePatience)
	if err != nil {
		reply(w, nil, err)
		return
	}
	defer client.Close()
	r, spans, err := c.beginExport(ctx, client, query{
		Topic: value("topic"), Partition: value("partition"), From: value("from"), Filter: value("filter"), Where: value("where"),
	})
	if err != nil {
		reply(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": r.Topic + ".jsonl"}))
	if err := r.writeMatches(ctx, spans, w); err != nil {
		panic(http.ErrAbortHandler) // Only a cut connection tells the browser that the file is not whole.
	}
}

func (r *reading) writeMatches(ctx context.Context, spans []tools.Span, w http.ResponseWriter) error {
	control := http.NewResponseController(w)
	if err := control.Flush(); err != nil {
		return err
	}
	var line []byte
	err := tools.ReadSpans(ctx, r.client, r.Topic, spans, func(record *kgo.Record) error {
		if !r.filter.passesAll() {
			if match, err := r.filter.apply(record); match == nil {
				return err
			}
		}
		line = append((*tools.Record)(record).AppendJSON(line[:0]), '\n')
		err := control.SetWriteDeadline(time.Now().Add(sendTimeout))
		if err == nil {
			_, err = w.Write(line)
		}
		return err
	})
	return errors.Join(err, control.SetWriteDeadline(time.Now().Add(sendTimeout)))
}
