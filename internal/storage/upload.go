package storage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"decant/catalog"
	"decant/internal/pinot"
)

// asJSON writes rows as the controller ingests them.
func asJSON(fields []field, rows []storedRow) io.Reader {
	names := make([][]byte, len(fields))
	for i, f := range fields {
		names[i], _ = json.Marshal(f.name) // a string always marshals
	}
	var out []byte
	for _, row := range rows {
		out = append(out, '{')
		for i, value := range row.values {
			if fields[i].to == pinot.Timestamp && !value.IsNull() {
				// Pinot takes a small number, such as a missing timestamp's 0, for an INT and refuses it.
				value = pinot.Text(strconv.FormatInt(value.Int(), 10))
			}
			out = append(append(out, names[i]...), ':')
			out = append(value.AppendJSON(out, fields[i].to), ',')
		}
		out = fmt.Appendf(out, `"%s":%d}`+"\n", catalog.MarkerColumn, row.kind)
	}
	return bytes.NewReader(out)
}
