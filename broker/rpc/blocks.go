package rpc

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"decant/internal/pinot"
)

// schemaBlock holds the number of columns, then their names, then their types.
func schemaBlock(schema pinot.DataSchema) message {
	out := binary.BigEndian.AppendUint32(nil, uint32(len(schema.Names)))
	for _, name := range schema.Names {
		out = appendSized(out, []byte(name))
	}
	for _, kind := range schema.Types {
		out = appendSized(out, []byte(kind))
	}
	return message{content: out}
}

func appendSized(out, value []byte) []byte {
	out = binary.BigEndian.AppendUint32(out, uint32(len(value)))
	return append(out, value...)
}

// defaultBlockRows is the broker's own default.
const defaultBlockRows = "10000"

// fullBlock is the size at which a block ends, however many rows the caller asked for.
const fullBlock = 1 << 20

// packer gathers rows into blocks. Each block names its encoding and compression, and
// clients read it by those names. So JSON also serves a caller who asked for Arrow,
// and Zstandard one who asked for another compression.
type packer struct {
	blockRows int
	compress  bool

	open     []byte // the rows of the next block
	openRows int
	blocks   spool
}

func newPacker(metadata map[string]string) (*packer, error) {
	size := cmp.Or(metadata["blockRowSize"], defaultBlockRows)
	blockRows, err := strconv.Atoi(size)
	if err != nil || blockRows < 1 {
		return nil, fmt.Errorf("blockRowSize must be a number of rows above 0, not %q", size)
	}
	compression := strings.ToUpper(metadata["compression"])
	return &packer{blockRows: blockRows, compress: compression != "NONE" && compression != "PASS_THROUGH"}, nil
}

func (p *packer) add(row json.RawMessage) error {
	p.open = appendSized(p.open, row)
	p.openRows++
	if p.openRows < p.blockRows && len(p.open) < fullBlock {
		return nil
	}
	return p.seal()
}

var compressor = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil) // only options can be wrong
	return encoder
})

// seal ends the open block, if it has rows.
func (p *packer) seal() error {
	if p.openRows == 0 {
		return nil
	}
	content, compression := p.open, "NONE"
	if p.compress {
		// Pinot puts the uncompressed size before the frame.
		size := binary.BigEndian.AppendUint32(nil, uint32(len(p.open)))
		content, compression = compressor().EncodeAll(p.open, size), "ZSTD"
	}
	block := message{content: content, metadata: map[string]string{
		"rowSize":        strconv.Itoa(p.openRows),
		"originalSize":   strconv.Itoa(len(p.open)),
		"compressedSize": strconv.Itoa(len(content)),
		"compression":    compression,
		"encoding":       "JSON",
	}}
	p.open, p.openRows = nil, 0
	return p.blocks.add(block)
}
