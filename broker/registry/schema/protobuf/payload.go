package protobuf

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
)

// Decode writes a payload in Protobuf's JSON mapping, with the fields named as in the schema.
func (s *Schema) Decode(payload []byte) ([]byte, error) {
	descriptor, body, err := s.readIndexes(payload)
	if err != nil {
		return nil, err
	}
	w := weigher{types: s.types, payloadBytes: len(payload)}
	if err := w.weigh(descriptor, body, 0); err != nil {
		return nil, err
	}
	value := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{Resolver: s.types}).Unmarshal(body, value); err != nil {
		return nil, err
	}
	spaced, err := protojson.MarshalOptions{UseProtoNames: true, Resolver: s.types}.Marshal(value)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, spaced)
	return compact.Bytes(), err
}

// readIndexes follows the list of positions that leads from the file to a message. The empty list means [0].
func (s *Schema) readIndexes(payload []byte) (found message, body []byte, err error) {
	next := func() int64 {
		number, size := binary.Varint(payload)
		if size <= 0 {
			return -1
		}
		payload = payload[size:]
		return number
	}
	count, messages := next(), s.file.Messages()
	for range max(count, 1) {
		var index int64
		if count != 0 {
			index = next()
		}
		if count < 0 || index < 0 || index >= int64(messages.Len()) {
			return nil, nil, errors.New("the payload's message indexes lead to no message of the schema")
		}
		found = messages.Get(int(index))
		messages = found.Messages()
	}
	return found, payload, nil
}

func appendIndexes(to []byte, m message) []byte {
	var indexes []int
	for ok := true; ok; m, ok = m.Parent().(message) {
		indexes = append(indexes, m.Index())
	}
	if slices.Equal(indexes, []int{0}) {
		return append(to, 0)
	}
	to = binary.AppendVarint(to, int64(len(indexes)))
	for _, index := range slices.Backward(indexes) {
		to = binary.AppendVarint(to, int64(index))
	}
	return to
}

// Encode takes Protobuf's JSON mapping. The message's name may be given with or without the package.
func (s *Schema) Encode(json []byte, name string) ([]byte, error) {
	descriptor, err := s.find(name)
	if err != nil {
		return nil, err
	}
	value := dynamicpb.NewMessage(descriptor)
	if err := (protojson.UnmarshalOptions{Resolver: s.types, RecursionLimit: document.MaxDepth}).Unmarshal(json,
		value); err != nil {
		return nil, err
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(appendIndexes(nil, descriptor), value)
}

func (s *Schema) find(name string) (message, error) {
	if s.Name() == "" {
		return nil, errors.New("the schema has no message")
	}
	if name == "" {
		return s.file.Messages().Get(0), nil
	}
	for _, full := range []string{strings.TrimPrefix(name, "."), string(s.file.Package()) + "." + name} {
		if found, err := s.types.FindMessageByName(protoreflect.FullName(full)); err == nil {
			if found.Descriptor().ParentFile().Path() == rootPath {
				return found.Descriptor(), nil
			}
		}
	}
	return nil, fmt.Errorf("the schema has no message %.200q; its first is %s", name, s.Name())
}

// weigher estimates what decoding a payload would take, before the library sets out to do it. The library
// bounds neither its memory nor the nesting of Any. Malformed bytes are left for it to report.
type weigher struct {
	types                     *dynamicpb.Types
	payloadBytes, weightBytes int
}

func (w *weigher) weigh(m message, data []byte, depth int) error {
	const messageBytes = 150
	if depth > document.MaxDepth {
		return document.ErrTooDeep
	}
	w.weightBytes += messageBytes
	var typeURL, packed []byte
	for len(data) > 0 && w.weightBytes <= document.Allowance(w.payloadBytes) {
		number, kind, tagBytes := protowire.ConsumeTag(data)
		if tagBytes < 0 {
			return nil
		}
		size := protowire.ConsumeFieldValue(number, kind, data[tagBytes:])
		if size < 0 {
			return nil
		}
		value := data[tagBytes : tagBytes+size]
		if data = data[tagBytes+size:]; kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
			switch number {
			case 1:
				typeURL = value
			case 2:
				packed = value
			}
		}
		if err := w.weighField(m, number, value, depth); err != nil {
			return err
		}
	}
	if w.weightBytes > document.Allowance(w.payloadBytes) {
		return document.TooLarge(w.payloadBytes)
	}
	if m.FullName() != "google.protobuf.Any" || len(packed) == 0 {
		return nil
	}
	inner, err := w.types.FindMessageByURL(string(typeURL))
	if err != nil {
		return fmt.Errorf("an Any holds %.200q, which the schema does not import", typeURL)
	}
	w.weightBytes += len(packed)
	return w.weigh(inner.Descriptor(), packed, depth+1)
}

func (w *weigher) weighField(m message, number protowire.Number, value []byte, depth int) error {
	f := m.Fields().ByNumber(number)
	if f == nil {
		extension, err := w.types.FindExtensionByNumber(m.FullName(), number)
		if err != nil {
			return nil // An unknown field is not shown.
		}
		f = extension.TypeDescriptor()
	}
	w.weightBytes += len(f.TextName())
	switch {
	case f.Message() != nil:
		return w.weigh(f.Message(), value, depth+1)
	case f.Enum() != nil:
		for number, size := protowire.ConsumeVarint(value); size > 0; number, size = protowire.ConsumeVarint(value) {
			if known := f.Enum().Values().ByNumber(protoreflect.EnumNumber(number)); known != nil {
				w.weightBytes += len(known.Name())
			}
			value = value[size:]
		}
	}
	return nil
}
