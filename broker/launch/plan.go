package launch

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

// plan works out each node's settings from the user's.
type plan struct {
	Options
	given     *config.Values // the user's settings alone
	listeners []config.Listener
	dataDirs  []string
	// metadataDir is empty when the metadata lives in the first data directory.
	metadataDir string
	client      ClientSecurity
	controllers *network.Memory // links the controllers of a cluster in this process
}

func newPlan(options Options) (*plan, error) {
	if options.Ephemeral && options.DataDir != "" {
		return nil, errors.New("an ephemeral broker has no data directory; ask for one or the other")
	}
	if options.Ephemeral {
		options.Settings = WithoutSync(options.Settings, "--ephemeral")
	}
	given, notices, err := config.Load(options.Settings)
	if err != nil {
		return nil, err
	}
	for _, notice := range notices {
		if notice.Warning {
			options.Logger.Warn(notice.Text)
		} else {
			options.Logger.Info(notice.Text)
		}
	}
	p := &plan{
		Options:     options,
		given:       given,
		listeners:   slices.Clone(given.Listeners()),
		dataDirs:    given.Dirs(),
		metadataDir: config.MetadataLogDir.Get(given),
	}
	if options.DataDir != "" {
		if strings.Contains(options.DataDir, ",") {
			return nil, fmt.Errorf("the data directory %q has a comma in its name; for several directories, set %s",
				options.DataDir, config.LogDirs.Name())
		}
		p.dataDirs = []string{options.DataDir}
	}
	if options.Listen != "" {
		err = p.moveClientListener(options.Listen)
	}
	return p, err
}

// WithoutSync turns sync.before.ack off, unless the settings name it.
func WithoutSync(settings []config.Entry, origin string) []config.Entry {
	return slices.Concat([]config.Entry{{Name: config.SyncBeforeAck.Name(), Value: "false", Origin: origin}}, settings)
}

func (p *plan) moveClientListener(address string) error {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return fmt.Errorf("cannot listen on %q: write the address as HOST:PORT, such as localhost:9092", address)
	}
	first := p.firstClientListener()
	if first == nil {
		return fmt.Errorf("cannot listen on %s: a node that is only a controller has no client listener", address)
	}
	first.Host, first.Port = host, int(port)
	return nil
}

func (p *plan) firstClientListener() *config.Listener {
	for i := range p.listeners {
		if !p.given.IsControllerListener(p.listeners[i].Name) {
			return &p.listeners[i]
		}
	}
	return nil
}

// useScratchDir keeps nothing, so it waits for the disk only if sync.before.ack asks.
func (p *plan) useScratchDir(path string) {
	p.dataDirs, p.metadataDir, p.FS = []string{path}, "", vfs.OS()
	if !config.SyncBeforeAck.Get(p.given) {
		p.FS = vfs.NoSync(p.FS)
	}
}

func (p *plan) nodes() ([]node.Options, error) {
	if p.Brokers < 0 || p.Brokers > maxBrokers {
		return nil, fmt.Errorf("cannot run %d brokers in one process; choose 1 to %d", p.Brokers, maxBrokers)
	}
	if !p.Ephemeral { // its directory is new
		if err := p.checkLayout(); err != nil {
			return nil, err
		}
	}
	if p.Brokers > 1 {
		return p.clusterNodes()
	}
	if err := p.given.CheckIsAlone(); err != nil {
		return nil, err
	}
	var changes []config.Entry
	if p.Listen != "" {
		changes = append(changes, config.Entry{
			Name: config.Listeners.Name(), Value: joinListeners(p.listeners), Origin: config.FromListenFlag,
		})
	}
	if p.DataDir != "" || p.Ephemeral {
		changes = append(changes, dirEntries(p.dataDirs, p.metadataDir, "--data-dir")...)
	}
	only, err := p.nodeWith(changes)
	return []node.Options{only}, err
}

func (p *plan) nodeWith(changes []config.Entry) (node.Options, error) {
	settings, _, err := config.Load(slices.Concat(p.Settings, changes))
	return node.Options{
		Settings: settings, FS: p.FS, Network: p.Network, Logger: p.Logger, Users: slices.Concat(p.Users, p.Logins),
		OutsideKeys: p.OutsideKeys,
	}, err
}

func dirEntries(dataDirs []string, metadataDir, origin string) []config.Entry {
	if metadataDir == "" {
		metadataDir = dataDirs[0]
	}
	return []config.Entry{
		{Name: config.LogDirs.Name(), Value: strings.Join(dataDirs, ","), Origin: origin},
		{Name: config.MetadataLogDir.Name(), Value: metadataDir, Origin: origin},
	}
}

func joinListeners(listeners []config.Listener) string {
	texts := make([]string, len(listeners))
	for i, l := range listeners {
		texts[i] = l.Name + "://" + l.Address()
	}
	return strings.Join(texts, ",")
}
