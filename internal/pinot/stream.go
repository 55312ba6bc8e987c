package pinot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// MaxHeldReply is the size up to which a broker's reply is read whole. Of a larger one,
// Decant holds that much and one row.
const MaxHeldReply = 1 << 20

// TableField is the field of a reply that holds its rows.
const TableField = "resultTable"

// ErrorCodeHeader has the code of a reply's first exception, or -1.
const ErrorCodeHeader = "X-Pinot-Error-Code"

// Stream is a broker's reply that is to be passed on. A large one is read
// only as far as its table. The broker has finished the query by then, since it sends
// nothing sooner.
type Stream struct {
	Status int
	// ErrorCode is the value of ErrorCodeHeader.
	ErrorCode string
	// Fields are those that have been read. Pinot writes the table first, so a
	// streaming reply has none until its table has been passed.
	Fields map[string]json.RawMessage

	// table stands before the table of a streaming reply. It is nil once Fields has all the rest.
	table *json.Decoder
	body  io.Closer
}

// OpenStream begins to read a response. The caller closes the reply.
func OpenStream(response *http.Response) (*Stream, error) {
	reply := &Stream{Status: response.StatusCode, ErrorCode: response.Header.Get(ErrorCodeHeader), body: response.Body}
	held, err := io.ReadAll(io.LimitReader(response.Body, MaxHeldReply))
	switch {
	case err != nil:
	case len(held) < MaxHeldReply:
		reply.parseWhole(held)
	default:
		err = reply.seekTable(json.NewDecoder(io.MultiReader(bytes.NewReader(held), response.Body)))
	}
	if err != nil {
		reply.Close()
		return nil, fmt.Errorf("read the broker's reply: %w", err)
	}
	return reply, nil
}

// Close may be called on nil.
func (r *Stream) Close() {
	if r != nil {
		_ = r.body.Close() // nothing more is read from it
	}
}

// parseWhole takes a body that is no JSON object for the text of an error.
func (r *Stream) parseWhole(body []byte) {
	if json.Unmarshal(body, &r.Fields) != nil || r.Fields == nil {
		message, _ := json.Marshal(string(body)) // a string always marshals
		r.Fields = map[string]json.RawMessage{"error": message}
	}
}

func (r *Stream) seekTable(in *json.Decoder) error {
	r.Fields = map[string]json.RawMessage{}
	if err := expect(in, '{'); err != nil {
		return err
	}
	return r.readFields(in)
}

// readFields reads up to the table, or else to the reply's end.
func (r *Stream) readFields(in *json.Decoder) error {
	r.table = nil
	for in.More() {
		name, err := fieldName(in)
		if err != nil {
			return err
		}
		if name == TableField {
			r.table = in
			return nil
		}
		var value json.RawMessage
		if err := in.Decode(&value); err != nil {
			return err
		}
		r.Fields[name] = value
	}
	return expect(in, '}')
}

// Streaming reports whether the reply's table has yet to be read.
func (r *Stream) Streaming() bool { return r.table != nil }

// PassTable copies a streaming reply's table, row by row, and then reads the fields after it.
func (r *Stream) PassTable(to io.Writer) error {
	out := bufio.NewWriterSize(to, 64<<10)
	if err := copyNested(out, r.table, 2); err != nil { // the table, and its list of rows
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return r.readFields(r.table)
}

// copyNested copies one JSON value. It holds only one of the values at a depth in it at a time.
func copyNested(out *bufio.Writer, in *json.Decoder, depth int) error {
	if depth == 0 {
		var value json.RawMessage
		if err := in.Decode(&value); err != nil {
			return err
		}
		_, err := out.Write(value)
		return err
	}
	token, err := in.Token()
	if err != nil {
		return err
	}
	opening, nested := token.(json.Delim)
	if !nested {
		return json.NewEncoder(out).Encode(token)
	}
	// A bufio.Writer keeps its first error for the next write and for Flush.
	_, _ = out.WriteString(opening.String())
	for separator := ""; in.More(); separator = "," {
		_, _ = out.WriteString(separator)
		if opening == '{' {
			name, err := fieldName(in)
			if err != nil {
				return err
			}
			label, _ := json.Marshal(name) // a string always marshals
			_, _ = out.Write(append(label, ':'))
		}
		if err := copyNested(out, in, depth-1); err != nil {
			return err
		}
	}
	closing, err := in.Token()
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(out, closing)
	return err
}

func fieldName(in *json.Decoder) (string, error) {
	token, err := in.Token()
	name, _ := token.(string) // the decoder lets nothing else stand here
	return name, err
}

func expect(in *json.Decoder, delimiter json.Delim) error {
	token, err := in.Token()
	if err == nil && token != delimiter {
		return fmt.Errorf("found %.100v where %v should be", fmt.Sprint(token), delimiter)
	}
	return err
}

// Exception is the code of the reply's first exception, or 0.
func (r *Stream) Exception() ErrorCode {
	var exceptions []QueryError
	_ = json.Unmarshal(r.Fields["exceptions"], &exceptions) // a refusal may have none
	if len(exceptions) == 0 {
		return 0
	}
	return exceptions[0].Code
}

// Answers reports whether a client would take the reply for rows. An old broker that
// finds no segment gives neither a table nor an exception.
func (r *Stream) Answers() bool {
	return r.Streaming() || r.Fields[TableField] != nil || r.Status == http.StatusOK && r.Exception() == 0
}

// Broker names the broker that replied, once the fields have been read.
func (r *Stream) Broker() (id BrokerID) {
	_ = json.Unmarshal(r.Fields["brokerId"], &id) // old brokers give none
	return id
}
