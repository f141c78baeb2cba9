// Package faults serves failures on demand over HTTP, under /api/v1/.
//
// It is not offered to other programs.
package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/protocol"
)

// Prefix begins the path of every route.
const Prefix = "/api/v1"

// The bodies of requests and replies.
type (
	// Overview is all that has been staged.
	Overview struct {
		Enabled      bool            `json:"enabled"`
		Rules        []fault.Status  `json:"rules"`
		KafkaVersion string          `json:"kafka_version,omitempty"`
		Brokers      []launch.Broker `json:"brokers"`
	}
	// Selection is the brokers to act on. It must have ids, or All.
	Selection struct {
		IDs []int32 `json:"ids,omitempty"`
		All bool    `json:"all,omitempty"`
	}
	// Leader is a partition's leader. In a request, no Broker means any other.
	Leader struct {
		Topic     string `json:"topic"`
		Partition int32  `json:"partition"`
		Broker    *int32 `json:"broker,omitempty"`
	}
	// Group names a group.
	Group struct {
		Group string `json:"group"`
	}
	// Log is the end of the log since the last reset.
	Log struct {
		Text string `json:"text"`
	}
	// Pretence names a release of Kafka, or none.
	Pretence struct {
		KafkaVersion string `json:"kafka_version"`
	}
)

var errOff = errors.New("failures on demand are off, as they are unless every listener is on loopback; start the broker with --faults on")

// errKeepsData stops a test that finds somebody's own broker at the default port.
var errKeepsData = errors.New("a reset deletes every record, and this cluster may hold data that is meant to last; to allow that, start the broker with --faults on")

var errReadOnly = errors.New("this port is read-only; to stage failures, start the broker without --console-read-only")

type routes struct{ cluster *launch.Cluster }

// Mount adds the routes to a server. While faults are off, only the overview answers.
func Mount(server *web.Server, cluster *launch.Cluster) { mount(server, cluster, false) }

// MountReadOnly is Mount with every route refused that does more than look or wait.
func MountReadOnly(server *web.Server, cluster *launch.Cluster) { mount(server, cluster, true) }

func mount(server *web.Server, cluster *launch.Cluster, isReadOnly bool) {
	r := routes{cluster}
	server.Handle("GET "+Prefix+"/faults", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		web.WriteJSON(w, http.StatusOK, r.overview())
	}))
	handle := func(method, path string, serve func(*http.Request) (any, error)) {
		handler := r.handler(serve)
		if isReadOnly && method != http.MethodGet && !strings.HasPrefix(path, "/await/") {
			handler = func(w http.ResponseWriter, _ *http.Request) { web.WriteError(w, http.StatusForbidden, errReadOnly) }
		}
		server.Handle(method+" "+Prefix+path, handler)
	}
	handle("POST", "/faults", withBody(r.addRule))
	handle("DELETE", "/faults", withBody(r.clearRules))
	handle("GET", "/faults/{id}", r.showRule)
	handle("DELETE", "/faults/{id}", r.removeRule)
	for verb, act := range map[string]func(context.Context, ...int32) error{
		"stop": cluster.Stop, "crash": cluster.Crash, "restart": cluster.Restart, "isolate": cluster.Isolate, "heal": cluster.Heal,
	} {
		handle("POST", "/brokers/"+verb, withBody(r.onBrokers(act)))
	}
	handle("POST", "/move-leader", withBody(r.moveLeader))
	handle("POST", "/rebalance", withBody(r.rebalance))
	handle("POST", "/pretend", withBody(r.pretend))
	handle("POST", "/reset", withBody(r.afresh(cluster.Reset)))
	handle("POST", "/clear", withBody(r.afresh(cluster.Clear)))
	handle("GET", "/leaders/{topic}/{partition}", r.showLeader)
	handle("POST", "/await/records", waiting(r.awaitRecords))
	handle("POST", "/await/stable", waiting(r.awaitStable))
	handle("POST", "/await/caught-up", waiting(r.awaitCaughtUp))
	if tail := cluster.LogTail(); tail != nil {
		handle("GET", "/log", func(*http.Request) (any, error) { return Log{tail.String()}, nil })
	}
}

func (r routes) handler(serve func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if r.cluster.Faults() == nil {
			web.WriteError(w, http.StatusForbidden, errOff)
			return
		}
		reply, err := serve(request)
		if err != nil {
			web.WriteError(w, statusOf(err), errors.New(*protocol.Message(err)))
			return
		}
		web.WriteJSON(w, http.StatusOK, reply)
	}
}

// withBody lets a change outlive a caller that hangs up, or it would be left half made.
func withBody[Body any](serve func(context.Context, Body) (any, error)) func(*http.Request) (any, error) {
	return func(request *http.Request) (any, error) {
		var body Body
		if err := web.ReadJSON(request, &body); err != nil {
			return nil, badRequest{err}
		}
		return serve(context.WithoutCancel(request.Context()), body)
	}
}

type (
	badRequest struct{ error }
	notFound   struct{ error }
)

func statusOf(err error) int {
	_, isBad := errors.AsType[badRequest](err)
	_, isMissing := errors.AsType[notFound](err)
	switch {
	case isBad:
		return http.StatusBadRequest
	case errors.Is(err, errKeepsData):
		return http.StatusForbidden
	case isMissing, errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.GroupIDNotFound), errors.Is(err, kerr.BrokerIDNotRegistered):
		return http.StatusNotFound
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	}
	return http.StatusConflict
}

func (r routes) overview() Overview {
	faults := r.cluster.Faults()
	return Overview{Enabled: faults != nil, Rules: faults.Rules(), KafkaVersion: faults.Pretended(), Brokers: r.cluster.Brokers()}
}

func (r routes) addRule(_ context.Context, rule fault.Rule) (any, error) {
	added, err := r.cluster.AddRule(rule)
	if err != nil {
		return nil, badRequest{err}
	}
	return added, nil
}

func (r routes) clearRules(context.Context, struct{}) (any, error) {
	r.cluster.Faults().Clear()
	return r.overview(), nil
}

func (r routes) findRule(request *http.Request) (fault.Status, error) {
	id, err := strconv.ParseInt(request.PathValue("id"), 10, 64)
	status, ok := r.cluster.Faults().Rule(id)
	if err != nil || !ok {
		return status, notFound{fmt.Errorf("there is no rule %.40q", request.PathValue("id"))}
	}
	return status, nil
}

func (r routes) showRule(request *http.Request) (any, error) { return r.findRule(request) }

func (r routes) removeRule(request *http.Request) (any, error) {
	status, err := r.findRule(request)
	if err != nil {
		return nil, err
	}
	r.cluster.Faults().Remove(status.ID)
	return status.Now(), nil
}

func (r routes) onBrokers(act func(context.Context, ...int32) error) func(context.Context, Selection) (any, error) {
	return func(ctx context.Context, chosen Selection) (any, error) {
		if chosen.All == (len(chosen.IDs) > 0) {
			return nil, badRequest{errors.New(`choose brokers with either {"ids": [1, 2]} or {"all": true}`)}
		}
		err := act(ctx, chosen.IDs...)
		return r.overview(), err
	}
}

func (r routes) showLeader(request *http.Request) (any, error) {
	partition, err := strconv.ParseInt(request.PathValue("partition"), 10, 32)
	if err != nil {
		return nil, badRequest{fmt.Errorf("%.40q is not the number of a partition", request.PathValue("partition"))}
	}
	tp := protocol.TopicPartition{Topic: request.PathValue("topic"), Partition: int32(partition)}
	leader, err := r.cluster.Leader(request.Context(), tp)
	return Leader{Topic: tp.Topic, Partition: tp.Partition, Broker: &leader}, err
}

func (r routes) moveLeader(ctx context.Context, move Leader) (any, error) {
	if move.Topic == "" {
		return nil, badRequest{errors.New("the request needs a topic")}
	}
	leader, err := r.cluster.MoveLeader(ctx, protocol.TopicPartition{Topic: move.Topic, Partition: move.Partition}, move.Broker)
	move.Broker = &leader
	return move, err
}

func (r routes) rebalance(ctx context.Context, group Group) (any, error) {
	if group.Group == "" {
		return nil, badRequest{errors.New("the request needs a group")}
	}
	return group, r.cluster.Rebalance(ctx, group.Group)
}

func (r routes) pretend(_ context.Context, pretence Pretence) (any, error) {
	if err := r.cluster.Faults().Pretend(pretence.KafkaVersion); err != nil {
		return nil, badRequest{err}
	}
	return r.overview(), nil
}

// afresh serves a reset of either kind.
func (r routes) afresh(reset func(context.Context) error) func(context.Context, struct{}) (any, error) {
	return func(ctx context.Context, _ struct{}) (any, error) {
		if !r.cluster.IsDisposable() {
			return nil, errKeepsData
		}
		if tail := r.cluster.LogTail(); tail != nil {
			tail.Forget()
		}
		err := reset(ctx)
		return r.overview(), err
	}
}
