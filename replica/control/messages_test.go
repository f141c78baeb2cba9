package control

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

// roundTrip fills every field by reflection, so one that the codec lacks fails it.
func roundTrip[T any](t *testing.T, fields func(*codec.Codec, *T)) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[T]().Draw(t, "message")
		encoded := encode(want, fields)
		got, err := decode(append(encoded, "a later release's field"...), fields)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintf("%+v", want), fmt.Sprintf("%+v", got)) // nil and empty lists are the same
		_, err = decode(encoded[:len(encoded)-1], fields)
		require.Error(t, err)
	})
}

func TestMessagesRoundTrip(t *testing.T) {
	roundTrip(t, registrationFields)
	roundTrip(t, heartbeatFields)
	roundTrip(t, heartbeatReplyFields)
}

func TestRefusalKeepsItsCodeAndMessage(t *testing.T) {
	sent := protocol.Errorf(kerr.StaleBrokerEpoch, "100%% stale")
	_, err := decodeAnswer(encodeAnswer(answer{}, sent))
	require.Equal(t, sent, err)
}

func foundedMachine(t testing.TB) *machine {
	m := newMachine()
	require.NoError(t, m.Restore(m.Genesis("cluster", 0)))
	return m
}

func producerIDsEntry(m *machine, r receipt) []byte {
	image := m.state.get().image
	return encodeEntry(image, r, []metadata.Record{&metadata.ProducerIDsRecord{Next: image.NextProducerID() + 1}})
}

func TestEntryAppliesOnlyToTheImageItWasDecidedOn(t *testing.T) {
	m := foundedMachine(t)
	entry := producerIDsEntry(m, receipt{})
	require.NoError(t, m.Apply(5, entry))
	require.ErrorContains(t, m.Apply(6, entry), "decided on the metadata at index 1")
	entry[0]++
	require.ErrorIs(t, m.Apply(6, entry), metadata.ErrNewerFormat)
}

// Every later release must read these headers.
func TestFormatVersion1(t *testing.T) {
	const requestID = "0123456789abcdef"
	const receipt = requestID + "\x00\x00\x00\x02ok"
	records := string(metadata.Encode([]metadata.Record{&metadata.ClusterRecord{ID: "cluster"}}))
	m := newMachine()
	require.NoError(t, m.Restore([]byte("\x01\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x01"+receipt+records)))
	require.NoError(t, m.Apply(9, []byte("\x01\x00\x00\x00\x00\x00\x00\x00\x07"+receipt+records)))
	s := m.state.get()
	require.EqualValues(t, 9, s.image.Index())
	require.Len(t, s.receipts, 2)
	reply, _ := s.recall(protocol.UUID([]byte(requestID)))
	require.Equal(t, "ok", string(reply))
}

func TestReceiptsAreBoundedAndOutliveASnapshot(t *testing.T) {
	for size, kept := range map[int]int{1: maxReceipts, maxReceiptBytes / 4: 4, 2 * maxReceiptBytes: 1} {
		m := foundedMachine(t)
		var ids []protocol.UUID
		for i := range kept + 1 {
			ids = append(ids, protocol.NewUUID())
			require.NoError(t, m.Apply(uint64(i+2), producerIDsEntry(m, receipt{ids[i], make([]byte, size)})))
		}
		restored := newMachine()
		require.NoError(t, restored.Restore(m.Snapshot()()))
		s := restored.state.get()
		for i, id := range ids {
			_, ok := s.recall(id)
			require.Equal(t, i > 0, ok)
		}
	}
}

func FuzzMessages(f *testing.F) {
	m := foundedMachine(f)
	f.Add(m.Snapshot()())
	f.Add(producerIDsEntry(m, receipt{protocol.NewUUID(), []byte("reply")}))
	f.Add(encodeKafkaRequest(kmsg.NewPtrCreateTopicsRequest()))
	f.Add(encodeAnswer(answer{}, kerr.NotController))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decode(data, requestFields)
		_, _ = decodeAnswer(data)
		_, _ = decodeKafkaRequest(data)
		requireStable(t, data, registrationFields)
		requireStable(t, data, heartbeatFields)
		requireStable(t, data, heartbeatReplyFields)
		if m := foundedMachine(t); m.Apply(2, data) == nil || m.Restore(data) == nil {
			m.Snapshot()()
		}
	})
}

func requireStable[T any](t *testing.T, data []byte, fields func(*codec.Codec, *T)) {
	if first, err := decode(data, fields); err == nil {
		second, err := decode(encode(first, fields), fields)
		require.NoError(t, err)
		require.Equal(t, first, second)
	}
}

func TestARegistrationWithoutItsLastFieldIsFromAnEarlierRelease(t *testing.T) {
	encoded := encode(controller.Registration{NodeID: 3, MinISR: 2, SeenIndex: 9}, registrationFields)
	const laterFieldsBytes = 9 // two empty lists and a flag
	got, err := decode(encoded[:len(encoded)-laterFieldsBytes], registrationFields)
	require.NoError(t, err)
	require.EqualValues(t, 9, got.SeenIndex)
	got, err = decode(encoded[:len(encoded)-laterFieldsBytes-8], registrationFields)
	require.NoError(t, err)
	require.EqualValues(t, 2, got.MinISR)
	require.False(t, got.Predates(&metadata.Broker{Epoch: 10}))
}
