package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/broker/registry/store"
	"github.com/klamm-io/klamm/protocol"
)

const (
	mediaType = "application/vnd.schemaregistry.v1+json"

	maxBodyBytes   = 8 << 20
	largeBodyBytes = 64 << 10
	// requestTimeout outlasts a failover, and is within the timeouts of Confluent's clients.
	requestTimeout = 25 * time.Second
)

// call is one request, from a caller who has been let in.
type call struct {
	access
	ctx     context.Context
	store   *store.Store
	request *http.Request
	query   url.Values
	body    []byte
	// context is that of the subjects which name none. A path may begin with /contexts/NAME to choose it.
	context   string
	clusterID string

	reply any
	err   error
}

type callKey struct{}

// rawText is a reply that is sent as it is.
type rawText string

func (r *Registry) serve(w http.ResponseWriter, request *http.Request, admit admit) {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	defer context.AfterFunc(r.lifetime, cancel)()
	reply, err := r.answer(w, request.WithContext(ctx), admit)
	writeReply(w, request, reply, err)
}

func (r *Registry) answer(w http.ResponseWriter, request *http.Request, admit admit) (any, error) {
	n, err := r.cluster.Broker()
	if err != nil {
		return nil, catalog.Errorf(http.StatusServiceUnavailable, "%v", err)
	}
	c := &call{ctx: request.Context(), store: r.store, query: request.URL.Query(), clusterID: n.Image().ClusterID()}
	if c.access, err = admit(n, request); err != nil {
		return nil, err
	}
	if request.ContentLength < 0 || request.ContentLength > largeBodyBytes {
		select {
		case r.largeBodies <- struct{}{}:
			defer func() { <-r.largeBodies }()
		case <-c.ctx.Done():
			return nil, catalog.Errorf(http.StatusServiceUnavailable, "The registry is busy with other large requests")
		}
	}
	if c.body, err = readBody(w, request); err != nil {
		return nil, err
	}
	routed := request.WithContext(context.WithValue(c.ctx, callKey{}, c))
	if routed.URL, c.context, err = splitContext(request.URL); err != nil {
		return nil, err
	}
	c.err = errNoRoute() // unless a route replaces it
	r.routes().ServeHTTP(discard{}, routed)
	return c.reply, c.err
}

func errNoRoute() error { return catalog.Errorf(http.StatusNotFound, "HTTP 404 Not Found") }

// discard takes what a ServeMux says by itself, which is not in the API's form.
type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

func readBody(w http.ResponseWriter, request *http.Request) ([]byte, error) {
	if request.Body == http.NoBody {
		return nil, nil
	}
	deadline, _ := request.Context().Deadline()
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // a caller in this process has no connection
	body, err := io.ReadAll(io.LimitReader(request.Body, maxBodyBytes+1))
	switch {
	case err != nil:
		return nil, catalog.Errorf(http.StatusBadRequest, "Cannot read the body: %v", err)
	case len(body) > maxBodyBytes:
		return nil, catalog.Errorf(catalog.TooLarge, "The body is over %d MiB", maxBodyBytes>>20)
	}
	return body, nil
}

// splitContext takes /contexts/NAME off the front of a longer path, and a slash off its end.
func splitContext(given *url.URL) (rest *url.URL, context string, err error) {
	path, context := "/"+strings.Trim(given.EscapedPath(), "/"), catalog.DefaultContext
	if parts := strings.SplitN(path, "/", 4); len(parts) == 4 && parts[1] == "contexts" {
		name, _ := url.PathUnescape(parts[2]) // EscapedPath has checked it
		path, context = "/"+parts[3], catalog.ParseContext(name)
	}
	unescaped, err := url.PathUnescape(path)
	return &url.URL{Path: unescaped, RawPath: path}, context, err
}

func writeReply(w http.ResponseWriter, request *http.Request, reply any, err error) {
	status := http.StatusOK
	if err != nil {
		refusal, ok := errors.AsType[*catalog.Error](err)
		if !ok {
			refusal = &catalog.Error{Code: catalog.StoreFailed, Message: *protocol.Message(err)}
		}
		status, reply = refusal.Code.Status(), refusal
	}
	header := w.Header()
	header.Set("Content-Type", mediaType)
	if accept := request.Header.Get("Accept"); !strings.Contains(accept, mediaType) &&
		(strings.Contains(accept, "application/json") || strings.Contains(accept, "text/html")) {
		header.Set("Content-Type", "application/json")
	}
	header.Set("Cache-Control", "no-store")
	if status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", `Basic realm="klamm"`)
	}
	if reply == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	var body bytes.Buffer
	if text, ok := reply.(rawText); ok {
		body.WriteString(string(text))
	} else {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(reply) // none of the replies can fail
		body.Truncate(body.Len() - len("\n"))
	}
	header.Set("Content-Length", strconv.Itoa(body.Len()))
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // fails only if the caller has gone
}

// read answers from a catalog that is up to date. The reply must hold no *catalog.Version.
func (c *call) read(answer func(*catalog.Catalog) (any, error)) (reply any, err error) {
	if err := c.store.Sync(c.ctx); err != nil {
		return nil, err
	}
	c.store.View(func(state *catalog.Catalog) { reply, err = answer(state) })
	return reply, err
}

func (c *call) write(decide func(*catalog.Catalog) (any, []catalog.Record, error)) (reply any, err error) {
	err = c.store.Write(c.ctx, func(state *catalog.Catalog) (records []catalog.Record, err error) {
		reply, records, err = decide(state)
		return records, err
	})
	return reply, err
}

// decode ignores fields that it does not know, since clients send those of newer registries.
func (c *call) decode(into any) error {
	if len(bytes.TrimSpace(c.body)) == 0 {
		return catalog.Errorf(http.StatusUnprocessableEntity, "The request needs a body of JSON")
	}
	err := json.Unmarshal(c.body, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return catalog.Errorf(http.StatusBadRequest, "The field %.100q cannot be this %.100s",
			wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], wrong.Value)
	} else if err != nil {
		return catalog.Errorf(http.StatusBadRequest, "The body is not a JSON object: %v", err)
	}
	return nil
}

// subject is the context itself in a path that has none.
func (c *call) subject() catalog.Subject {
	return catalog.ParseSubject(c.request.PathValue("subject"), c.context)
}

func (c *call) version() (int32, error) {
	text := c.request.PathValue("version")
	if strings.EqualFold(text, "latest") {
		return catalog.Latest, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 && int32(number) != catalog.Latest {
		return 0, catalog.Errorf(catalog.InvalidVersion,
			"The version %.40q is neither \"latest\" nor a number from 1 to %d", text, math.MaxInt32)
	}
	return int32(number), nil
}

func (c *call) flag(name string) bool { return strings.EqualFold(c.query.Get(name), "true") }

func (c *call) filter() catalog.Filter {
	switch {
	case c.flag("deletedOnly"):
		return catalog.OnlyDeleted
	case c.flag("deleted"):
		return catalog.WithDeleted
	}
	return catalog.Live
}

// page applies offset and limit. It never returns nil, which JSON would spell null.
func page[T any](c *call, all []T) []T {
	if offset, _ := strconv.Atoi(c.query.Get("offset")); offset > 0 {
		all = all[min(offset, len(all)):]
	}
	if limit, _ := strconv.Atoi(c.query.Get("limit")); limit > 0 {
		all = all[:min(limit, len(all))]
	}
	return append([]T{}, all...)
}
