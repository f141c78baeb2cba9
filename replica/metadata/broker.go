package metadata

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/protocol"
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

func (r *BrokerRecord) fields(c *codec) {
	b := &r.Broker
	integer(c, &b.ID)
	integer(c, &b.Epoch)
	uuid(c, &b.Incarnation)
	list(c, &b.Directories, uuid)
	text(c, &b.Rack)
	list(c, &b.Endpoints, func(c *codec, e *Endpoint) {
		text(c, &e.Listener)
		text(c, &e.Host)
		integer(c, &e.Port)
	})
	boolean(c, &b.Fenced)
	boolean(c, &b.ShuttingDown)
	list(c, &b.Offline, partitionID)
	integer(c, &b.MinISR)
}

func (r *BrokerRecord) apply(d *draft) error {
	broker := r.Broker
	brokers := d.editBrokers()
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

func (r *RemoveBrokerRecord) fields(c *codec) { integer(c, &r.ID) }

func (r *RemoveBrokerRecord) apply(d *draft) error {
	at, found := d.findBroker(r.ID)
	if !found {
		return fmt.Errorf("broker %d is not registered", r.ID)
	}
	d.brokers = slices.Delete(d.editBrokers(), at, at+1)
	return nil
}
