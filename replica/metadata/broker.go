package metadata

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// Broker is the registration of one broker process.
type Broker struct {
	ID          int32
	Epoch       int64         // higher for each process that registers under ID
	Incarnation protocol.UUID // random per process
	Directories []protocol.UUID
	Rack        string // "" for none
	Endpoints   []Endpoint

	// MinISR is the min.insync.replicas of the broker's own settings, or from Level2
	// on DefaultMinISR. It holds for the partitions that the broker leads, unless the
	// topic or the cluster has one.
	MinISR int32
	// IsCordoned says that cordoned.log.dirs covers all the broker's log directories. It needs Level2.
	IsCordoned bool

	Fenced       bool // not serving: hidden from clients, and leader of nothing
	ShuttingDown bool // handing its partitions over before it stops

	// Offline lists the replicas that the broker reports damaged or lost, in
	// ComparePartitionIDs order.
	Offline []protocol.PartitionID
}

// Endpoint is the advertised address of one listener.
type Endpoint struct {
	Listener string
	Host     string
	Port     int32
}

// Endpoint returns the broker's address on the named listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, endpoint := range b.Endpoints {
		if endpoint.Listener == listener {
			return endpoint, true
		}
	}
	return Endpoint{}, false
}

// IsActive reports whether the broker may take on leadership or join an ISR.
// It is false for nil.
func (b *Broker) IsActive() bool { return b != nil && !b.Fenced && !b.ShuttingDown }

// IsOffline reports whether the broker's replica of a partition is damaged or lost.
func (b *Broker) IsOffline(id protocol.PartitionID) bool {
	_, found := slices.BinarySearchFunc(b.Offline, id, ComparePartitionIDs)
	return found
}

// ComparePartitionIDs orders partitions by topic id and then index.
func ComparePartitionIDs(a, b protocol.PartitionID) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Partition, b.Partition))
}

// BrokerRecord registers a broker or replaces its registration.
type BrokerRecord struct{ Broker Broker }

func (*BrokerRecord) kind() kind { return kindBroker }

func (r *BrokerRecord) version() int16 {
	if r.Broker.IsCordoned {
		return 1
	}
	return 0
}

func (r *BrokerRecord) fields(c *codec.Codec, version int16) {
	b := &r.Broker
	codec.Int32(c, &b.ID)
	codec.Int64(c, &b.Epoch)
	codec.UUID(c, &b.Incarnation)
	codec.List(c, &b.Directories, codec.UUID)
	codec.String(c, &b.Rack)
	codec.List(c, &b.Endpoints, func(c *codec.Codec, e *Endpoint) {
		codec.String(c, &e.Listener)
		codec.String(c, &e.Host)
		codec.Int32(c, &e.Port)
	})
	codec.Bool(c, &b.Fenced)
	codec.Bool(c, &b.ShuttingDown)
	codec.List(c, &b.Offline, codec.PartitionID)
	codec.Int32(c, &b.MinISR)
	if version >= 1 {
		codec.Bool(c, &b.IsCordoned)
	}
}

func (r *BrokerRecord) apply(d *draft) error {
	broker := r.Broker
	brokers := d.writableBrokers()
	if at, found := d.findBroker(broker.ID); found {
		brokers[at] = &broker
	} else {
		d.brokers = slices.Insert(brokers, at, &broker)
	}
	return nil
}

// RemoveBrokerRecord forgets a registration. Partitions stay assigned to the id.
type RemoveBrokerRecord struct{ ID int32 }

func (*RemoveBrokerRecord) kind() kind { return kindRemoveBroker }

func (r *RemoveBrokerRecord) fields(c *codec.Codec, _ int16) { codec.Int32(c, &r.ID) }

func (r *RemoveBrokerRecord) apply(d *draft) error {
	at, found := d.findBroker(r.ID)
	if !found {
		return fmt.Errorf("broker %d is not registered", r.ID)
	}
	d.brokers = slices.Delete(d.writableBrokers(), at, at+1)
	return nil
}
