package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/web"
)

const (
	// tailBacklog is how many stored records a tail begins with.
	tailBacklog = 25
	// A tail sends at most updateRecords every updateInterval: the newest. Nobody
	// reads faster, and a busy topic must not drown the browser.
	updateRecords  = 50
	updateInterval = 200 * time.Millisecond
	// sendTimeout frees the slot of a browser that has stopped reading.
	sendTimeout = 30 * time.Second
)

// update is one line of a tail.
type update struct {
	Records []*preview `json:"records"` // oldest first
	// Skipped counts the matches that did not fit.
	Skipped int    `json:"skipped"`
	Error   string `json:"error,omitempty"`
}

// tail streams updates as JSON Lines until the browser leaves.
func (c *console) tail(w http.ResponseWriter, r *http.Request) {
	partitions, err := parsePartition(r.FormValue("partition"))
	if err != nil {
		web.WriteError(w, statusOf(err), err)
		return
	}
	select {
	case c.tails <- struct{}{}:
		defer func() { <-c.tails }()
	default:
		web.WriteError(w, http.StatusTooManyRequests, fmt.Errorf("%d live tails are open, which is the limit; stop one of them", maxTails))
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	var reading sync.WaitGroup
	defer reading.Wait()
	defer cancel()

	wanted := tools.Range{Topic: r.FormValue("topic"), Partitions: partitions, Last: tailBacklog, Follow: true}
	pending, failed := &pendingUpdate{filter: newFilter(r.FormValue("filter"))}, make(chan error, 1)
	reading.Go(func() { failed <- c.follow(ctx, wanted, pending) })
	w.Header().Set("Content-Type", "application/jsonl")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // for a proxy in between
	stream(w, pending, failed)
}

func (c *console) follow(ctx context.Context, wanted tools.Range, into *pendingUpdate) error {
	client, err := c.newClient(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return tools.Read(ctx, client, wanted, into.add)
}

func stream(w http.ResponseWriter, pending *pendingUpdate, failed <-chan error) {
	ticks := time.NewTicker(updateInterval)
	defer ticks.Stop()
	for err := send(w, pending.take()); err == nil; {
		select {
		case err = <-failed:
			last := pending.take()
			last.Error = fmt.Sprint(err)
			_ = send(w, last) // the browser's leaving is one way to fail
			return
		case <-ticks.C:
			if next := pending.take(); len(next.Records) > 0 {
				err = send(w, next)
			}
		}
	}
}

func send(w http.ResponseWriter, u update) error {
	control := http.NewResponseController(w)
	if err := control.SetWriteDeadline(time.Now().Add(sendTimeout)); err != nil {
		return err
	}
	if err := json.NewEncoder(w).Encode(u); err != nil {
		return err
	}
	if err := control.Flush(); err != nil {
		return err
	}
	return control.SetWriteDeadline(time.Time{})
}

// pendingUpdate passes matches from the goroutine that reads to the one that sends.
type pendingUpdate struct {
	filter *filter // the reader's alone

	mu     sync.Mutex
	newest [updateRecords]*preview // a ring
	count  int
}

func (p *pendingUpdate) add(r *kgo.Record) error {
	if p.filter.passes(r) {
		shown := newPreview(r)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.newest[p.count%updateRecords] = shown
		p.count++
	}
	return nil
}

func (p *pendingUpdate) take() update {
	p.mu.Lock()
	defer p.mu.Unlock()
	u := update{Records: []*preview{}, Skipped: max(p.count-updateRecords, 0)}
	for i := u.Skipped; i < p.count; i++ {
		u.Records = append(u.Records, p.newest[i%updateRecords])
	}
	p.count = 0
	return u
}
