package rpc

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"decant/internal/pinot"
)

// translate turns an HTTP reply into blocks. It gives the first two: the reply's JSON
// without its resultTable, and the schema if there is one. The rows go to the packer.
//
// Over HTTP the rows come before the statistics and the exceptions, so no block
// can be sent until the reply has ended.
func translate(from reply, rows *packer) ([]message, error) {
	if from.status != http.StatusOK {
		return translateFailure(from)
	}
	var schema *pinot.DataSchema
	rest := map[string]json.RawMessage{}
	decoder := json.NewDecoder(from)
	err := eachField(decoder, func(name string) (err error) {
		if name == "resultTable" {
			schema, err = readTable(decoder, rows)
			return err
		}
		var value json.RawMessage
		err = decoder.Decode(&value)
		rest[name] = value
		return err
	})
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "read Pinot's reply: %v", err)
	}
	first, err := json.Marshal(rest)
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	if schema == nil {
		return []message{{content: first}}, nil
	}
	return []message{{content: first}, schemaBlock(*schema)}, nil
}

// readTable hands a resultTable's rows to the packer, and gives its schema.
func readTable(decoder *json.Decoder, rows *packer) (schema *pinot.DataSchema, err error) {
	err = eachField(decoder, func(name string) error {
		switch name {
		case "dataSchema":
			return decoder.Decode(&schema)
		case "rows":
			return eachMember(decoder, '[', func() error {
				var row json.RawMessage
				if err := decoder.Decode(&row); err != nil {
					return err
				}
				return rows.add(row)
			})
		default:
			return decoder.Decode(&json.RawMessage{})
		}
	})
	if err != nil {
		return nil, err
	}
	return schema, rows.seal()
}

// eachField calls read when the decoder stands before the value of each of an object's fields.
func eachField(decoder *json.Decoder, read func(name string) error) error {
	return eachMember(decoder, '{', func() error {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		return read(fmt.Sprint(name))
	})
}

// eachMember calls read for each member of an array or an object. A null has none.
func eachMember(decoder *json.Decoder, opening json.Delim, read func() error) error {
	token, err := decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("found %v in place of %v", token, opening)
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// longestFailure is the most of a failed reply that is read.
const longestFailure = 1 << 20

var codeOfStatus = map[int]codes.Code{
	http.StatusUnauthorized:       codes.Unauthenticated,
	http.StatusForbidden:          codes.PermissionDenied,
	http.StatusRequestTimeout:     codes.DeadlineExceeded,
	http.StatusBadGateway:         codes.Unavailable,
	http.StatusServiceUnavailable: codes.Unavailable,
	http.StatusGatewayTimeout:     codes.DeadlineExceeded,
}

// translateFailure passes on a reply that has exceptions as a block, where clients
// look for them. Any other fails the call.
func translateFailure(from reply) ([]message, error) {
	body, _ := io.ReadAll(io.LimitReader(from, longestFailure)) // the status says enough
	var failure struct{ Exceptions []json.RawMessage }
	if json.Unmarshal(body, &failure) == nil && len(failure.Exceptions) > 0 {
		return []message{{content: body}}, nil
	}
	code, known := codeOfStatus[from.status]
	if !known {
		code = codes.Internal
	}
	return nil, status.Errorf(code, "HTTP %d: %.1000s", from.status, body)
}
