package segment

import (
	"encoding/binary"
	"slices"

	"decant/internal/pinot"
)

// This file has the layout of each index. Their numbers are big-endian, except in a bitmap.

const intBytes = 4

func appendInts(out []byte, numbers ...int) []byte {
	for _, number := range numbers {
		out = binary.BigEndian.AppendUint32(out, uint32(number))
	}
	return out
}

// chunkRows is how many rows each chunk of a column with no dictionary has.
const chunkRows = 1000

// chunked is the forward index of a column with no dictionary: a header, where each chunk
// starts, and the chunks, which are not compressed.
func chunked(values []pinot.Value, longestEntry int, appendChunk func([]byte, []pinot.Value) []byte) []byte {
	const version, uncompressed, headerBytes = 2, 0, 7 * intBytes
	chunks := (len(values) + chunkRows - 1) / chunkRows
	out := appendInts(nil, version, chunks, chunkRows, longestEntry, len(values), uncompressed, headerBytes)
	out = append(out, make([]byte, chunks*intBytes)...)
	entry := headerBytes
	for chunk := range slices.Chunk(values, chunkRows) {
		binary.BigEndian.PutUint32(out[entry:], uint32(len(out)))
		entry += intBytes
		out = appendChunk(out, chunk)
	}
	return out
}

// appendChunkOfTexts writes where each text starts in the chunk, with zeros for the rows that a
// last chunk lacks, and then the texts.
func appendChunkOfTexts(out []byte, values []pinot.Value) []byte {
	start := len(out)
	out = append(out, make([]byte, chunkRows*intBytes)...)
	for i, value := range values {
		binary.BigEndian.PutUint32(out[start+i*intBytes:], uint32(len(out)-start))
		out = append(out, value.Text()...)
	}
	return out
}

// dictionaryOfTexts is a header, where each text starts and the last one ends, and the texts.
func dictionaryOfTexts(values []pinot.Value) []byte {
	const mark, version, headerBytes = ".vl;", 1, 4 * intBytes
	out := appendInts([]byte(mark), version, len(values), headerBytes)
	offset := headerBytes + (len(values)+1)*intBytes
	for _, value := range values {
		out = appendInts(out, offset)
		offset += len(value.Text())
	}
	out = appendInts(out, offset)
	for _, value := range values {
		out = append(out, value.Text()...)
	}
	return out
}

// rangesOf is the forward index of a sorted column: the first and the last row of each code.
func rangesOf(codes []uint32) []byte {
	var out []byte
	first := 0
	for row, code := range codes {
		if row == len(codes)-1 || codes[row+1] != code {
			out = appendInts(out, first, row)
			first = row + 1
		}
	}
	return out
}

// packed is the forward index of any other column with a dictionary: each code in some bits, highest first.
func packed(codes []uint32, codeBits int) []byte {
	out := make([]byte, 0, (len(codes)*codeBits+7)/8)
	var waiting uint64
	waitingBits := 0
	for _, code := range codes {
		waiting = waiting<<codeBits | uint64(code)
		waitingBits += codeBits
		for waitingBits >= 8 {
			waitingBits -= 8
			out = append(out, byte(waiting>>waitingBits))
		}
	}
	if waitingBits > 0 {
		out = append(out, byte(waiting<<(8-waitingBits)))
	}
	return out
}

// bitmapOf is some rows, which come in order, as a portable Roaring bitmap. That has a
// container for each block of 65,536 rows which holds any of them.
func bitmapOf(rows []uint32) []byte {
	const noRunContainers = 12346
	var blocks [][]uint32
	for len(rows) > 0 {
		end, _ := slices.BinarySearch(rows, (rows[0]>>16+1)<<16)
		blocks = append(blocks, rows[:end])
		rows = rows[end:]
	}
	little := binary.LittleEndian
	out := little.AppendUint32(nil, noRunContainers)
	out = little.AppendUint32(out, uint32(len(blocks)))
	for _, block := range blocks {
		out = little.AppendUint16(out, uint16(block[0]>>16))
		out = little.AppendUint16(out, uint16(len(block)-1))
	}
	headerBytes := len(out) + len(blocks)*intBytes
	var containers []byte
	for _, block := range blocks {
		out = little.AppendUint32(out, uint32(headerBytes+len(containers)))
		containers = append(containers, containerOf(block)...)
	}
	return append(out, containers...)
}

// containerOf lists a few rows, and has a bit for every row of the block if they are many.
func containerOf(rows []uint32) []byte {
	const mostListed, blockBytes = 4096, 1 << 16 / 8
	if len(rows) <= mostListed {
		var list []byte
		for _, row := range rows {
			list = binary.LittleEndian.AppendUint16(list, uint16(row))
		}
		return list
	}
	set := make([]byte, blockBytes)
	for _, row := range rows {
		set[uint16(row)/8] |= 1 << (row % 8)
	}
	return set
}
