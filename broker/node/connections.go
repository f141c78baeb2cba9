package node

import (
	"math"
	"net/netip"
	"sync/atomic"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/storage/vfs"
)

// connectionBytes is about twice what an idle connection takes.
const connectionBytes = 32 << 10

// connectionPolicy gives each new connection the limits that are in force, from the settings and the quotas.
type connectionPolicy struct {
	limits limits
	view   func() *api.View
	last   atomic.Pointer[connectionSettings] // since settings rarely change
}

// connectionSettings is what one set of settings says about connections.
type connectionSettings struct {
	from       *config.Values
	byListener map[string]server.ConnectionLimits
	overrides  map[netip.Addr]int
}

func (p *connectionPolicy) limitsFor(listener string, address netip.Addr) server.ConnectionLimits {
	view, settings := p.view(), p.last.Load()
	if settings == nil || settings.from != view.Settings {
		settings = p.limits.connections(view.Settings)
		p.last.Store(settings)
	}
	allowed := settings.byListener[listener]
	if own, isOverridden := settings.overrides[address]; isOverridden {
		allowed.OfAddress = own
	}
	allowed.AddressRate = view.Image.ConnectionRate(address)
	return allowed
}

func (l limits) connections(settings *config.Values) *connectionSettings {
	common := server.ConnectionLimits{
		Total: config.MaxConnections.Get(settings), OfAddress: config.MaxConnectionsPerIP.Get(settings),
		Rate: connectionRate(config.MaxConnectionRate.Get(settings)),
	}
	affordable := vfs.Descriptors().Connections / l.nodesInProcess
	if memory := l.memoryBytes(); memory > 0 && common.Total == math.MaxInt32 {
		affordable = min(affordable, memory/connectionBytes)
	}
	if affordable < common.Total {
		common.Total, common.SilentGiveWay = affordable, true
	}
	all := &connectionSettings{from: settings, byListener: map[string]server.ConnectionLimits{}}
	all.overrides, _ = config.ParseAddressLimits(config.MaxConnectionsOverrides.Get(settings)) // checked when it was set
	for _, listener := range settings.Listeners() {
		if settings.IsControllerListener(listener.Name) {
			continue
		}
		own := common
		own.OfListener = config.MaxConnections.OfListener(settings, listener.Name)
		own.ListenerRate = connectionRate(config.MaxConnectionRate.OfListener(settings, listener.Name))
		all.byListener[listener.Name] = own
	}
	// As in Kafka, a storm of clients does not keep other brokers waiting, if those have a listener of their own.
	if own, has := all.byListener[settings.InterBrokerListener()]; has && len(all.byListener) > 1 {
		own.Rate = 0
		all.byListener[settings.InterBrokerListener()] = own
	}
	return all
}

// connectionRate reads a setting whose default means no limit. At 0, Kafka still takes one connection a second.
func connectionRate(setting int) float64 {
	if setting == math.MaxInt32 {
		return 0
	}
	return float64(max(setting, 1))
}
