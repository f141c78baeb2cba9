package control

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	defaultHeartbeatInterval = 2 * time.Second
	// maxCallsInFlight keeps a flood of admin requests queued here, and not
	// ahead of heartbeats on the link and at the controller.
	maxCallsInFlight = 32
)

// Options configures a Plane. Durations left at zero take their defaults, and
// any callback may be nil.
type Options struct {
	NodeID       int32
	IsBroker     bool
	IsController bool
	// Voters holds each voter's address, as the settings have them. A lone node lists just itself.
	// quorum.Options explains the next two.
	Voters    map[int32]string
	IsDynamic bool
	Bootstrap []string
	// AutoJoin has a controller ask for a vote.
	AutoJoin bool
	// Address is where other nodes reach Listener, and Directory the id of the directory that holds Dir.
	Address   string
	Directory protocol.UUID
	// ClusterID is known from the disk or the settings, or else empty.
	ClusterID string
	// HoldsData says that the node stores partitions. Such a node never helps to
	// found a cluster, whose empty metadata would have it delete them.
	HoldsData bool

	FS  vfs.FS
	Dir string
	// Witness tells whether the metadata has gone back. Nil means that nothing does.
	Witness *quorum.Witness
	// Listener is the controller listener: nil on a broker-only or lone node.
	// The Plane closes it, even if Start fails.
	Listener net.Listener
	// ListenerName is what DescribeQuorum calls the controller listener.
	ListenerName string
	// Dial opens a link to a controller listener.
	Dial network.DialFunc
	// Probe is used only to see whether a broker's InterBrokerListener refuses
	// connections, so it needs no TLS or login. The default is Dial.
	Probe               network.DialFunc
	InterBrokerListener string

	Controller        controller.Options
	HeartbeatInterval time.Duration
	// ElectionTimeout is the least silence after which the controller is replaced.
	ElectionTimeout time.Duration
	// SnapshotBytes is the least growth of the metadata log between snapshots.
	SnapshotBytes int
	Logger        *zap.Logger

	// Registration describes this broker. The Plane fills in NodeID,
	// Incarnation and AppliedIndex.
	Registration controller.Registration
	// CompleteRegistration adds what the disks hold to each attempt at registering, given
	// the image that the attempt is made on.
	CompleteRegistration func(*metadata.Image, *controller.Registration) error
	// OnChange is called serially, and may skip images. The first call is from
	// the empty image to one no older than this process's registration. It must
	// not wait for Call, which waits for it.
	OnChange func(metadata.Change)
	// OnClusterID is called once, before registering. An error stops the Plane.
	OnClusterID func(string) error
	LogEnds     func([]protocol.PartitionID) []controller.LogEnd
	Offline     func() []protocol.PartitionID
	Unwritable  func() []protocol.PartitionID
	IsCordoned  func() bool

	level metadata.Level // the highest that this node supports; only tests lower it
}

func (o *Options) fillDefaults() {
	o.Logger = cmp.Or(o.Logger, zap.NewNop())
	o.Controller.Logger = cmp.Or(o.Controller.Logger, o.Logger)
	o.ListenerName = cmp.Or(o.ListenerName, "CONTROLLER")
	o.HeartbeatInterval = cmp.Or(o.HeartbeatInterval, defaultHeartbeatInterval)
	o.level = cmp.Or(o.level, metadata.TopLevel)
	if o.Probe == nil {
		o.Probe = o.Dial
	}
	if o.isAlone() {
		o.Controller.SessionTimeout = 0
	}
	o.Registration.NodeID, o.Registration.Incarnation = o.NodeID, protocol.NewUUID()
}

// isAlone reports whether no other node can reach this one's controller.
func (o *Options) isAlone() bool { return o.IsController && o.Listener == nil }

// Plane is one node's link to the cluster's metadata.
type Plane struct {
	options Options
	node    *quorum.Node
	machine *machine
	ctx     context.Context
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup

	published *latest[*metadata.Image] // the last image that OnChange has seen
	epoch     atomic.Int64
	ready     chan struct{}
	failed    chan struct{}
	calls     chan struct{} // holds a token for each Call at the controller

	heartbeatDue wait.Signal
	wantShutdown atomic.Bool
	handedOver   chan struct{}
}

// Start opens the metadata log and begins to join the cluster.
func Start(options Options) (*Plane, error) {
	options.fillDefaults()
	p := &Plane{
		options:      options,
		machine:      newMachine(),
		published:    newLatest(metadata.Empty()),
		ready:        make(chan struct{}),
		failed:       make(chan struct{}),
		calls:        make(chan struct{}, maxCallsInFlight),
		heartbeatDue: wait.NewSignal(),
		handedOver:   make(chan struct{}),
	}
	p.epoch.Store(-1)
	node, err := quorum.Start(quorum.Options{
		NodeID:          options.NodeID,
		IsBroker:        options.IsBroker,
		IsController:    options.IsController,
		Voters:          options.Voters,
		IsDynamic:       options.IsDynamic,
		Bootstrap:       options.Bootstrap,
		WantsVote:       options.AutoJoin,
		Address:         options.Address,
		Directory:       options.Directory,
		ClusterID:       options.ClusterID,
		HoldsData:       options.HoldsData,
		Level:           int16(options.level),
		FS:              options.FS,
		Dir:             options.Dir,
		Witness:         options.Witness,
		Listener:        options.Listener,
		Dial:            options.Dial,
		ElectionTimeout: options.ElectionTimeout,
		SnapshotBytes:   options.SnapshotBytes,
		Logger:          options.Logger,
		Machine:         p.machine,
		Lead: func(l *quorum.Leadership) quorum.Leader {
			return newActiveController(&p.options, p.machine, l)
		},
	})
	if err != nil {
		return nil, err
	}
	p.node = node
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	p.tasks.Go(p.awaitEnd)
	p.tasks.Go(func() {
		if err := p.run(); err != nil {
			p.stop(cmp.Or(node.Err(), err))
		}
	})
	return p, nil
}

func (p *Plane) awaitEnd() {
	select {
	case <-p.node.Done():
		p.stop(p.node.Err())
	case <-p.ctx.Done():
	}
	if p.Err() != nil {
		close(p.failed)
	}
}

// Ready waits until OnChange has shown this broker registered and unfenced, or,
// on a node that is only a controller, until it has caught up, and votes if it is meant to.
func (p *Plane) Ready(ctx context.Context) error { return p.await(ctx, p.ready) }

// Failed is closed when the node cannot go on. Err says why.
func (p *Plane) Failed() <-chan struct{} { return p.failed }

// Err returns the fatal error, or nil if there has been none.
func (p *Plane) Err() error {
	if err := context.Cause(p.ctx); !errors.Is(err, quorum.ErrClosed) {
		return err
	}
	return nil
}

// BrokerEpoch returns this process's epoch, or -1 before it has registered.
func (p *Plane) BrokerEpoch() int64 { return p.epoch.Load() }

// Call has the active controller decide a request, retrying until ctx ends. It
// returns once OnChange has covered the result. If an attempt took effect and
// its reply was lost, the retry gets that reply.
func (p *Plane) Call(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	select {
	case p.calls <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	a, err := p.ask(ctx, askKafka, encodeKafkaRequest(req))
	<-p.calls
	if err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	resp.SetVersion(req.GetVersion())
	if err := resp.ReadFrom(a.body); err != nil {
		return nil, err
	}
	if err := p.awaitPublished(ctx, a.index); err != nil {
		return nil, err
	}
	return resp, nil
}

// CatchUp returns once OnChange has seen all that was committed before the call.
// It retries until ctx ends, and does not queue behind the controller's decisions.
func (p *Plane) CatchUp(ctx context.Context) error {
	a, err := p.ask(ctx, askIndex, nil)
	if err != nil {
		return err
	}
	return p.awaitPublished(ctx, a.index)
}

// ask puts one request to the active controller, wherever that is, until ctx ends.
func (p *Plane) ask(ctx context.Context, kind askKind, body []byte) (answer, error) {
	followed := p.followed()
	encoded, err := p.node.Ask(ctx, encode(request{kind: kind, id: protocol.NewUUID(), body: body}, requestFields))
	if err != nil {
		return answer{}, err
	}
	a, err := decodeAnswer(encoded)
	if err == nil && a.index < followed {
		err = controllersWentBack(a.index, followed)
	}
	return a, err
}

// WindDown says that the whole cluster is about to close, so that this node does
// not take the end of others for a failure.
func (p *Plane) WindDown() { p.node.WindDown() }

// Close stops the Plane. No callback runs after it returns.
func (p *Plane) Close() error {
	p.stop(quorum.ErrClosed)
	err := p.node.Close()
	p.tasks.Wait()
	return err
}

// await blocks until event, or until ctx or the Plane ends.
func (p *Plane) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
	case <-ctx.Done():
		return cmp.Or(context.Cause(p.ctx), ctx.Err())
	case <-p.ctx.Done():
	}
	return context.Cause(p.ctx)
}
