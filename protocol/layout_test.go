package protocol

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fillAll gives every field a value, and every list two entries.
func fillAll(v reflect.Value) {
	if v.Type() == reflect.TypeFor[kmsg.Tags]() {
		return
	}
	switch change(v).Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fillAll(v.Field(i))
		}
	case reflect.Slice:
		change(v)
		fillAll(v.Index(0))
		fillAll(v.Index(1))
	case reflect.Pointer:
		fillAll(v.Elem())
	}
}

func entriesIn(v reflect.Value) (count int) {
	switch {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			count += entriesIn(v.Field(i))
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			count += 1 + entriesIn(v.Index(i))
		}
	}
	return count
}

func eachFullRequest(visit func(key, version int16, body []byte)) {
	for key := range int16(kmsg.MaxKey + 1) {
		request := kmsg.RequestForKey(key)
		if request == nil {
			continue
		}
		fillAll(reflect.ValueOf(request).Elem())
		for version := range request.MaxVersion() + 1 {
			request.SetVersion(version)
			visit(key, version, request.AppendTo(nil))
		}
	}
}

func decodedEntries(key, version int16, body []byte) (count int, err error) {
	request := kmsg.RequestForKey(key)
	request.SetVersion(version)
	err = request.ReadFrom(body)
	return entriesIn(reflect.ValueOf(request).Elem()), err
}

func TestEveryRequestIsCountedAsItIsDecoded(t *testing.T) {
	eachFullRequest(func(key, version int16, body []byte) {
		about := []any{"%s v%d", kmsg.NameForKey(key), version}
		layout := LayoutOf(key, version)
		want, err := decodedEntries(key, version, body)
		require.NoError(t, err, about...)
		count, ok := layout.CountEntries(body)
		require.True(t, ok, about...)
		if layout.flexible { // tagged fields count too
			require.GreaterOrEqual(t, count, want, about...)
		} else {
			require.Equal(t, want, count, about...)
		}
		if len(body) > 0 {
			_, ok = layout.CountEntries(body[:len(body)-1])
			require.False(t, ok, about...)
		}
	})
}

func TestCountingEntriesAllocatesNothing(t *testing.T) {
	request := &kmsg.ElectLeadersRequest{Version: 2, Topics: []kmsg.ElectLeadersRequestTopic{{Partitions: make([]int32, 9)}, {}}}
	request.UnknownTags.Set(7, make([]byte, 2*minTagBytes))
	layout, body, count := LayoutOf(request.Key(), request.Version), request.AppendTo(nil), 0
	require.Zero(t, testing.AllocsPerRun(10, func() { count, _ = layout.CountEntries(body) }))
	require.Equal(t, 2+9+3, count)
}

func FuzzCountEntries(f *testing.F) {
	layouts := map[[2]int16]*Layout{}
	eachFullRequest(func(key, version int16, body []byte) {
		layouts[[2]int16{key, version}] = LayoutOf(key, version)
		f.Add(key, version, body)
	})
	f.Fuzz(func(t *testing.T, key, version int16, body []byte) {
		if layout := layouts[[2]int16{key, version}]; layout != nil {
			if count, ok := layout.CountEntries(body); ok {
				decoded, _ := decodedEntries(key, version, body)
				require.LessOrEqual(t, decoded, count)
			}
		}
	})
}
