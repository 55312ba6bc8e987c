package broker

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"decant/internal/pinot"
)

// maxHeldReply is the size up to which a broker's reply is read whole. Of a larger one,
// Decant holds that much and one row.
const maxHeldReply = 1 << 20

const tableField = "resultTable"

// storedReply is a broker's reply to a query on storage tables. A large one is read
// only as far as its table. The broker has finished the query by then, since it sends
// nothing sooner.
type storedReply struct {
	status    int
	errorCode string
	// fields are those that have been read. Pinot writes the table first, so a
	// streaming reply has none until its table has been passed.
	fields map[string]json.RawMessage

	// table stands before the table of a streaming reply. It is nil once fields has all the rest.
	table *json.Decoder
	body  io.Closer
}

// openReply begins to read a response. The caller closes the reply.
func openReply(response *http.Response) (*storedReply, error) {
	reply := &storedReply{status: response.StatusCode, errorCode: response.Header.Get(errorCodeHeader), body: response.Body}
	held, err := io.ReadAll(io.LimitReader(response.Body, maxHeldReply))
	switch {
	case err != nil:
	case len(held) < maxHeldReply:
		reply.parseWhole(held)
	default:
		err = reply.seekTable(json.NewDecoder(io.MultiReader(bytes.NewReader(held), response.Body)))
	}
	if err != nil {
		reply.close()
		return nil, fmt.Errorf("read the broker's reply: %w", err)
	}
	return reply, nil
}

func (r *storedReply) close() {
	if r != nil {
		_ = r.body.Close() // nothing more is read from it
	}
}

// parseWhole takes a body that is no JSON object for the text of an error.
func (r *storedReply) parseWhole(body []byte) {
	if json.Unmarshal(body, &r.fields) != nil || r.fields == nil {
		message, _ := json.Marshal(string(body)) // a string always marshals
		r.fields = map[string]json.RawMessage{"error": message}
	}
}

func (r *storedReply) seekTable(in *json.Decoder) error {
	r.fields = map[string]json.RawMessage{}
	if err := expect(in, '{'); err != nil {
		return err
	}
	return r.readFields(in)
}

// readFields reads up to the table, or else to the reply's end.
func (r *storedReply) readFields(in *json.Decoder) error {
	r.table = nil
	for in.More() {
		name, err := fieldName(in)
		if err != nil {
			return err
		}
		if name == tableField {
			r.table = in
			return nil
		}
		var value json.RawMessage
		if err := in.Decode(&value); err != nil {
			return err
		}
		r.fields[name] = value
	}
	return expect(in, '}')
}

// streaming reports whether the reply's table has yet to be read.
func (r *storedReply) streaming() bool { return r.table != nil }

// passTable copies a streaming reply's table, row by row, and then reads the fields after it.
func (r *storedReply) passTable(to io.Writer) error {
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

// exception is the code of the reply's first exception, or 0.
func (r *storedReply) exception() pinot.ErrorCode {
	var exceptions []pinot.QueryError
	_ = json.Unmarshal(r.fields["exceptions"], &exceptions) // a refusal may have none
	if len(exceptions) == 0 {
		return 0
	}
	return exceptions[0].Code
}

// answers reports whether a client would take the reply for rows. An old broker that
// finds no segment gives neither a table nor an exception.
func (r *storedReply) answers() bool {
	return r.streaming() || r.fields[tableField] != nil || r.status == http.StatusOK && r.exception() == 0
}

// broker names the broker that replied, once the fields have been read.
func (r *storedReply) broker() (id pinot.BrokerID) {
	_ = json.Unmarshal(r.fields["brokerId"], &id) // old brokers give none
	return id
}

// relay sends the reply on, and lets finish edit the fields other than the table. If a
// streaming reply is cut short, or finish fails, the table has been sent already. The
// connection is then dropped, so that no client can take it for an answer.
func (r *storedReply) relay(w http.ResponseWriter, finish func(fields map[string]json.RawMessage) error) error {
	if r.errorCode != "" {
		w.Header().Set(errorCodeHeader, r.errorCode)
	}
	if !r.streaming() {
		if err := finish(r.fields); err != nil {
			return err
		}
		body, _ := json.Marshal(r.fields) // all parsed or marshalled already
		writeBody(w, r.status, body)
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = fmt.Fprintf(w, "{%q:", tableField) // the next write fails too
	if err := r.passTable(w); err != nil {
		return fmt.Errorf("%w: %w", http.ErrAbortHandler, err)
	}
	if err := finish(r.fields); err != nil {
		return fmt.Errorf("%w: %w", http.ErrAbortHandler, err)
	}
	rest, _ := json.Marshal(r.fields) // all parsed or marshalled already
	if len(r.fields) > 0 {
		rest[0] = ','
	} else {
		rest = rest[1:]
	}
	_, _ = w.Write(rest) // the client has left
	return nil
}
