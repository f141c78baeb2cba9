package meter

import (
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// errorSlots is above Kafka's highest error code. Slot 0 stands for -1, the
// unknown error, and for any code out of range.
const errorSlots = 192

// errorCounts counts the error codes in the responses of one API.
type errorCounts struct {
	layout atomic.Pointer[layout]
	byCode atomic.Pointer[[errorSlots]atomic.Uint64]
}

func (e *errorCounts) add(code int16) {
	if code == 0 {
		return
	}
	if code < 0 || code >= errorSlots {
		code = 0
	}
	loadOrMake(&e.byCode)[code].Add(1)
}

func (e *errorCounts) all(yield func(int16, uint64) bool) {
	counts := e.byCode.Load()
	if counts == nil {
		return
	}
	for slot := range counts {
		code := int16(slot)
		if slot == 0 {
			code = -1
		}
		if count := counts[slot].Load(); count > 0 && !yield(code, count) {
			return
		}
	}
}

// countIn spares the two busiest APIs the cost of reflection.
func (e *errorCounts) countIn(response kmsg.Response) {
	switch r := response.(type) {
	case *kmsg.ProduceResponse:
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				e.add(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	case *kmsg.FetchResponse:
		e.add(r.ErrorCode)
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				e.add(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	default:
		value := reflect.ValueOf(response).Elem()
		l := e.layout.Load()
		if l == nil || l.of != value.Type() {
			l = layoutOf(value.Type())
			e.layout.Store(l)
		}
		e.walk(value, l)
	}
}

func (e *errorCounts) walk(value reflect.Value, l *layout) {
	for _, field := range l.codes {
		e.add(int16(value.Field(field).Int()))
	}
	for _, list := range l.lists {
		elements := value.Field(list.field)
		for i := range elements.Len() {
			e.walk(elements.Index(i), list.element)
		}
	}
}

// layout says where a struct of a response has error codes.
type layout struct {
	of    reflect.Type
	codes []int
	lists []listLayout
}

type listLayout struct {
	field   int
	element *layout
}

func layoutOf(of reflect.Type) *layout {
	l := &layout{of: of}
	for i := range of.NumField() {
		switch field := of.Field(i); {
		case field.Type.Kind() == reflect.Int16 && strings.HasSuffix(field.Name, "ErrorCode"):
			l.codes = append(l.codes, i)
		case field.Type.Kind() == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct:
			if element := layoutOf(field.Type.Elem()); len(element.codes)+len(element.lists) > 0 {
				l.lists = append(l.lists, listLayout{i, element})
			}
		}
	}
	return l
}
