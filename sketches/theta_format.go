package sketches

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A compact theta sketch is a preamble of one to three little-endian longs, and
// then a long for each hash:
//
//	1: bytes for the preamble's longs, version 3 and family 3, two unused,
//	   one of flags, and a uint16 that identifies the hash seed
//	2: uint32 number of hashes, 4 bytes unused; left out for no hash or one
//	3: the threshold; left out while no hash has been dropped
//
// For the rows of a single segment, newer Pinots return the updatable form, family
// 2. It always has three longs, and then a hash table with 0 in its free slots. The
// top two bits of its first byte are a growth factor, and its fifth byte is the log
// of the number of slots.
const (
	longSize = 8

	thetaVersion         = 3
	thetaUpdatableFamily = 2
	thetaCompactFamily   = 3
	thetaSeedHash        = 0x93CC // of the library's default seed, the only one that Pinot uses

	thetaReadOnly = 1 << 1
	thetaEmpty    = 1 << 2
	thetaCompact  = 1 << 3
	thetaOrdered  = 1 << 4
	thetaSingle   = 1 << 5
)

// thetaImage is a checked sketch that points into its serialized form.
type thetaImage struct {
	threshold uint64
	count     uint32
	slots     []byte
}

func (t thetaImage) all(yield func(hash uint64) bool) {
	for b := t.slots; len(b) > 0; b = b[longSize:] {
		hash := binary.LittleEndian.Uint64(b)
		if hash != 0 && !yield(hash) {
			return
		}
	}
}

func decodeTheta(b []byte) (thetaImage, error) {
	if len(b) < longSize {
		return thetaImage{}, errTruncated
	}
	longs := int(b[0] & 0x3F)
	family := b[2]
	empty := b[5]&thetaEmpty != 0
	compact := family == thetaCompactFamily && longs >= 1 && longs <= 3
	updatable := family == thetaUpdatableFamily && longs == 3
	switch {
	case b[1] != thetaVersion || !compact && !updatable:
		return thetaImage{}, errors.New("unknown format")
	case len(b) < longs*longSize:
		return thetaImage{}, errTruncated
	case empty && compact && len(b) == longs*longSize:
		return thetaImage{threshold: keepAll}, nil
	case binary.LittleEndian.Uint16(b[6:]) != thetaSeedHash:
		return thetaImage{}, errors.New("it was hashed with another seed")
	}
	image := thetaImage{threshold: keepAll, count: 1, slots: b[longs*longSize:]}
	if longs > 1 {
		image.count = binary.LittleEndian.Uint32(b[longSize:])
	}
	if longs > 2 {
		image.threshold = binary.LittleEndian.Uint64(b[2*longSize:])
	}
	if updatable {
		return image, image.check(1 << b[4])
	}
	return image, image.check(image.count)
}

func (t thetaImage) check(slots uint32) error {
	if uint64(len(t.slots)) != uint64(slots)*longSize {
		return fmt.Errorf("%d longs are declared, but %d bytes follow", slots, len(t.slots))
	}
	if t.threshold == 0 || t.threshold > keepAll {
		return errors.New("its threshold is out of range")
	}
	var count uint32
	for hash := range t.all {
		if hash >= t.threshold {
			return errors.New("a hash is not below its threshold")
		}
		count++
	}
	if count != t.count {
		return fmt.Errorf("%d hashes are declared, but it holds %d", t.count, count)
	}
	return nil
}

// encodeTheta takes ascending hashes, which let Pinot's unions stop reading early.
func encodeTheta(threshold uint64, hashes []uint64) []byte {
	longs := 1
	flags := byte(thetaReadOnly | thetaCompact | thetaOrdered)
	switch {
	case threshold < keepAll:
		longs = 3
	case len(hashes) > 1:
		longs = 2
	case len(hashes) == 1:
		flags |= thetaSingle
	default:
		flags |= thetaEmpty
	}
	b := make([]byte, 0, (longs+len(hashes))*longSize)
	b = append(b, byte(longs), thetaVersion, thetaCompactFamily, 0, 0, flags)
	if flags&thetaEmpty != 0 {
		return append(b, 0, 0) // an empty sketch fits any seed
	}
	b = binary.LittleEndian.AppendUint16(b, thetaSeedHash)
	if longs > 1 {
		b = binary.LittleEndian.AppendUint64(b, uint64(len(hashes)))
	}
	if longs > 2 {
		b = binary.LittleEndian.AppendUint64(b, threshold)
	}
	for _, hash := range hashes {
		b = binary.LittleEndian.AppendUint64(b, hash)
	}
	return b
}
