// Package console serves the web console: an embedded page, and the routes under
// /console/ that feed it. Those routes are private to the page. They do their work
// through package tools, as the command line does. Start at Mount.
//
// No request outlives its answer, and what a page needs to carry on, such as the place
// of a live tail, is handed to it. So nothing of the console runs while nobody looks.
//
// It is not offered to other programs.
package console

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/web"
)

const (
	// clientID is that of a node, so that the fault rules of other processes pass the console over.
	clientID = "klamm-broker-console"

	maxRequests    = 8
	maxExports     = 2
	requestTimeout = time.Minute
	// readPatience is short, because a page would rather show that a broker is away than wait for it.
	readPatience = 5 * time.Second
	// changePatience is longer, since a change that is given up may still be made.
	changePatience = 20 * time.Second
)

// Options say which cluster a console shows, by one of Cluster and Remote.
type Options struct {
	// Cluster runs in this process. The console has the authority of its brokers.
	Cluster *launch.Cluster
	// Remote is a client of any cluster. The console connects as it does, and has its rights.
	Remote *kgo.Client
	// Schemas is nil if there is no registry.
	Schemas *sr.Client
	// ReadOnly refuses every change.
	ReadOnly bool
}

type console struct {
	Options
	// These have a slot for each request, and each export, that may run at once.
	requests, exports chan struct{}
}

// Mount adds the console to a server.
func Mount(server *web.Server, options Options) {
	c := &console{Options: options, requests: make(chan struct{}, maxRequests), exports: make(chan struct{}, maxExports)}
	server.Handle("GET /{$}", http.HandlerFunc(servePage))
	server.Handle("GET "+pagePrefix, http.HandlerFunc(servePage))
	server.Handle("GET /console/session", http.HandlerFunc(c.describeSession))
	server.Handle("GET /console/export", http.HandlerFunc(c.export))
	for pattern, answer := range c.readings() {
		server.Handle(pattern, c.serveReading(answer))
	}
	for name, answer := range c.changes() {
		server.Handle("POST /console/"+name, c.serveChange(answer))
	}
}

// readings change nothing. Those that are posted have more to say than an address holds.
func (c *console) readings() map[string]route {
	return map[string]route{
		"GET /console/cluster":        c.describeCluster,
		"GET /console/traffic":        measureTraffic,
		"GET /console/topics":         listTopics,
		"GET /console/topic":          describeTopic,
		"GET /console/record":         c.wholeRecord,
		"GET /console/groups":         listGroups,
		"GET /console/group":          describeGroup,
		"GET /console/doctor":         examine,
		"GET /console/quorum":         describeQuorum,
		"GET /console/disks":          c.listDisks,
		"GET /console/moves":          withoutInput(tools.Reassignments),
		"GET /console/transactions":   withoutInput(tools.Transactions),
		"GET /console/settings":       listSettings,
		"GET /console/users":          withoutInput(tools.Users),
		"GET /console/acls":           listACLs,
		"GET /console/quotas":         listQuotas,
		"GET /console/subjects":       c.withRegistry(listSubjects),
		"GET /console/subject":        c.withRegistry(describeSubject),
		"GET /console/version":        c.withRegistry(describeVersion),
		"POST /console/plan-settings": withBody(planSettings),
		"POST /console/records":       withBody(c.browse),
		"POST /console/tail":          withBody(c.tail),
		"POST /console/plan-export":   withBody(c.planExport),
		"POST /console/plan-seek":     withBody(planSeek),
		"POST /console/plan-growth":   withBody(planGrowth),
		"POST /console/plan-trim":     withBody(planTrim),
	}
}

// changes are what a read-only console refuses.
func (c *console) changes() map[string]route {
	return map[string]route{
		"produce":      withBody(c.produce),
		"resend":       withBody(resend),
		"create-topic": withBody(createTopic),
		"grow-topic":   withBody(growTopic),
		"trim-topic":   withBody(applyTrim),
		"delete-topic": withBody(deleteTopic),
		"seek":         withBody(applySeek),
		"delete-group": withBody(deleteGroup),
		"settings":     withBody(alterSettings),
		"add-user":     withBody(addUser),
		"set-user":     withBody(setUser),
		"delete-user":  withBody(deleteUser),
		"add-acls":     withBody(addACLs),
		"remove-acls":  withBody(removeACLs),
		"quota":        withBody(alterQuota),
	}
}

// route answers a request with a value for JSON.
type route func(ctx context.Context, client *kgo.Client, r *http.Request) (any, error)

func withBody[Body any](answer func(context.Context, *kgo.Client, Body) (any, error)) route {
	return func(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
		var body Body
		if err := web.ReadJSON(r, &body); err != nil {
			return nil, badRequest{err}
		}
		return answer(ctx, client, body)
	}
}

func withoutInput[Row any](list func(context.Context, *kgo.Client) ([]Row, error)) route {
	return func(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
		rows, err := list(ctx, client)
		return append([]Row{}, rows...), err
	}
}

// named is the body of a request that needs only the name of its subject.
type named struct {
	Name string `json:"name"`
}

func (c *console) serveReading(answer route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := c.run(r.Context(), readPatience, answer, r)
		reply(w, value, err)
	}
}

// serveChange lets a change outlive a page that is closed, or it would be left half made.
func (c *console) serveChange(answer route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if c.ReadOnly {
			web.WriteError(w, http.StatusForbidden, errors.New("this console is read-only"))
			return
		}
		value, err := c.run(context.WithoutCancel(r.Context()), changePatience, answer, r)
		if isSilence(err) {
			err = unconfirmed{err}
		}
		reply(w, value, err)
	}
}

func reply(w http.ResponseWriter, value any, err error) {
	if err != nil {
		web.WriteError(w, statusOf(err), errors.New(explain(err)))
		return
	}
	web.WriteJSON(w, http.StatusOK, value)
}

func (c *console) run(ctx context.Context, patience time.Duration, answer route, r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	select {
	case c.requests <- struct{}{}:
		defer func() { <-c.requests }()
	case <-ctx.Done():
		return nil, errors.New("the console is busy with other requests")
	}
	client, err := c.newClient(ctx, patience)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return answer(ctx, client, r)
}

// newClient gives a request connections of its own, so that a slow one holds up no other.
func (c *console) newClient(ctx context.Context, patience time.Duration) (*kgo.Client, error) {
	own := []kgo.Opt{kgo.WithContext(ctx), kgo.RetryTimeout(patience), kgo.MetadataMinAge(250 * time.Millisecond)}
	if c.Remote != nil {
		return kgo.NewClient(slices.Concat(c.Remote.Opts(), own)...)
	}
	return kgo.NewClient(append(own,
		kgo.SeedBrokers(launch.InsideAddress), kgo.ClientID(clientID), kgo.DisableClientMetrics(),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, readPatience)
			defer cancel()
			return c.Cluster.DialInside(ctx, address)
		}),
	)...)
}

// session tells the page what it may offer.
type session struct {
	ReadOnly bool `json:"read_only"`
	// IsRemote says that no broker runs in this process, so there are no faults to stage.
	IsRemote   bool `json:"remote"`
	HasSchemas bool `json:"schemas"`
	// Bootstrap is where clients on this machine connect.
	Bootstrap []string `json:"bootstrap"`
}

func (c *console) describeSession(w http.ResponseWriter, _ *http.Request) {
	s := session{ReadOnly: c.ReadOnly, IsRemote: c.Remote != nil, HasSchemas: c.Schemas != nil, Bootstrap: []string{}}
	if s.IsRemote {
		s.Bootstrap, _ = c.Remote.OptValue(kgo.SeedBrokers).([]string)
	} else {
		s.Bootstrap = append(s.Bootstrap, c.Cluster.Addresses()...)
	}
	web.WriteJSON(w, http.StatusOK, s)
}
