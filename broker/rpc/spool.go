package rpc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
)

// mostHeld is the most of one reply's blocks that stays in memory.
const mostHeld = 1 << 20

// spool keeps blocks in order: the first in memory, and the rest in a temporary file.
type spool struct {
	held bytes.Buffer
	file *os.File // nil until it is needed
}

func (s *spool) add(block message) (err error) {
	record := appendSized(nil, block.encode())
	if s.file == nil && s.held.Len()+len(record) <= mostHeld {
		s.held.Write(record)
		return nil
	}
	if s.file == nil {
		s.file, err = os.CreateTemp("", "decant-grpc-")
		if err != nil {
			return err
		}
	}
	_, err = s.file.Write(record)
	return err
}

// drain hands each block to send.
func (s *spool) drain(send func(message) error) error {
	var records io.Reader = &s.held
	if s.file != nil {
		records = io.MultiReader(records, bufio.NewReader(io.NewSectionReader(s.file, 0, math.MaxInt64)))
	}
	for {
		block, err := readRecord(records)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = send(block)
		}
		if err != nil {
			return err
		}
	}
}

func readRecord(records io.Reader) (block message, err error) {
	var size uint32
	if err := binary.Read(records, binary.BigEndian, &size); err != nil {
		return block, err
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(records, encoded); err != nil {
		return block, err
	}
	err = block.decode(encoded)
	return block, err
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name()) // nothing else could be done about it
	}
}
