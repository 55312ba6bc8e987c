package rpc

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is a BrokerRequest or a BrokerResponse, which have one layout. The
// content of a request is its SQL, and that of a response is one block.
type message struct {
	metadata map[string]string // field 1
	content  []byte            // field 2
}

// codec reads and writes messages as Protocol Buffers.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(value any) ([]byte, error) { return value.(*message).encode(), nil }

func (codec) Unmarshal(data []byte, value any) error { return value.(*message).decode(data) }

func (m *message) encode() []byte {
	var out []byte
	for key, text := range m.metadata {
		entry := appendField(nil, 1, []byte(key))
		entry = appendField(entry, 2, []byte(text))
		out = appendField(out, 1, entry)
	}
	return appendField(out, 2, m.content)
}

func appendField(out []byte, number protowire.Number, value []byte) []byte {
	out = protowire.AppendTag(out, number, protowire.BytesType)
	return protowire.AppendBytes(out, value)
}

func (m *message) decode(data []byte) error {
	fields, err := readFields(data)
	if err != nil {
		return err
	}
	m.content = slices.Clone(last(fields[2])) // gRPC may reuse data
	m.metadata = map[string]string{}
	for _, encoded := range fields[1] {
		entry, err := readFields(encoded)
		if err != nil {
			return err
		}
		m.metadata[string(last(entry[1]))] = string(last(entry[2]))
	}
	return nil
}

// readFields gives a message's fields of text or bytes by their number, and skips any other.
func readFields(data []byte) (map[protowire.Number][][]byte, error) {
	fields := map[protowire.Number][][]byte{}
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			value, _ := protowire.ConsumeBytes(data[tagSize:])
			fields[number] = append(fields[number], value)
		}
		data = data[size:]
	}
	return fields, nil
}

// last gives the value of a field that is not repeated.
func last(values [][]byte) []byte {
	if len(values) == 0 {
		return nil
	}
	return values[len(values)-1]
}
