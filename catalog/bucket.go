package catalog

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc64"
	"slices"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

// Bucket is one build of a range of a view. It is not changed in place.
type Bucket struct {
	ID          ID                `json:"id"`
	Range       timerange.Range   `json:"range"`
	Parts       []Part            `json:"parts"`
	Fingerprint Fingerprint       `json:"fingerprint"`
	Built       timerange.Instant `json:"built"`
	// SourceRows counts the rows that the fingerprint's segments had in the range,
	// and MatchedRows those of them that passed the view's filter.
	SourceRows  int64 `json:"sourceRows"`
	MatchedRows int64 `json:"matchedRows"`
	// Pass is when the pass that built the bucket began.
	Pass timerange.Instant `json:"pass,omitempty"`
	// Tables are the base tables that a view which stores rows had then.
	Tables []pinot.TableName `json:"tables,omitempty"`
	// Lossless names the joins of such a view that kept each row of one table exactly once.
	Lossless []string `json:"lossless,omitempty"`
	// NullIn names a column whose ASSERT NOT NULL failed. The Parts are then older than the Fingerprint.
	NullIn string `json:"nullIn,omitempty"`
	// Lost says that the storage table no longer serves one of the parts.
	Lost bool `json:"lost,omitempty"`
	// Retained says that Pinot's retention has dropped rows that the bucket was built from.
	Retained bool `json:"retained,omitempty"`
	// Stamp, in one of an edition's Extras, changes whenever its rows may have.
	Stamp Hash `json:"stamp,omitempty"`
}

// Rows is the number of rows that the view has in the bucket.
func (b *Bucket) Rows() int64 { return countRows(b.Parts) }

func countRows(parts []Part) int64 {
	var rows int64
	for _, part := range parts {
		rows += part.Rows - part.Removed.Count
	}
	return rows
}

// Fingerprint is everything that a bucket's rows depend on.
type Fingerprint struct {
	Segments Hashes `json:"segments"`
	// Settings covers the columns that the view reads, and what gives them meaning.
	Settings Hash `json:"settings"`
	// Inputs covers all that a view which stores rows reads, but for the table that divides it.
	Inputs Hash `json:"inputs,omitempty"`
	// Boundary is where a hybrid table's REALTIME half takes over, moved into the bucket.
	Boundary timerange.Instant `json:"boundary,omitempty"`
	// Reloaded is the time of the table's last reload. It is recorded only if a
	// segment lacked one of the view's columns when it was written, since a reload
	// can change no other.
	Reloaded *timerange.Instant `json:"reloaded,omitempty"`
	// Placement covers the servers that the segments are on, since one that takes a
	// segment over loads it anew. It is recorded only with Reloaded.
	Placement Hash `json:"placement,omitempty"`
	// DatesChecked says that the rows of each of the Segments lie in its recorded
	// range of time, but for the Misdated, which count for every bucket of the view.
	DatesChecked bool   `json:"datesChecked,omitempty"`
	Misdated     Hashes `json:"misdated,omitempty"`
	// FirstEnd is when the first of the Segments ends, which is the first that Pinot's retention
	// drops. It is recorded only for a view that has a retention of its own.
	FirstEnd timerange.Instant `json:"firstEnd,omitempty"`
}

// Hash stands for something longer, such as a segment's name and CRC.
type Hash uint64

// Hashes is a sorted list, stored packed because ZooKeeper's space is Pinot's too.
type Hashes []Hash

// Has reports whether the list holds h.
func (list Hashes) Has(h Hash) bool {
	_, found := slices.BinarySearch(list, h)
	return found
}

func (list Hashes) packed() []byte {
	var packed []byte
	for _, h := range list {
		packed = binary.BigEndian.AppendUint64(packed, uint64(h))
	}
	return packed
}

// Checksum sums the list up for display.
func (list Hashes) Checksum() int64 {
	return int64(crc64.Checksum(list.packed(), crc64.MakeTable(crc64.ECMA)) >> 11) // exact in JavaScript
}

// MarshalText packs the list as base64.
func (list Hashes) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, list.packed()), nil
}

// UnmarshalText unpacks the list.
func (list *Hashes) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(packed)%8 != 0 {
		return errors.New("damaged list of segment hashes")
	}
	*list = slices.Grow(*list, len(packed)/8)
	for word := range slices.Chunk(packed, 8) {
		*list = append(*list, Hash(binary.BigEndian.Uint64(word)))
	}
	return nil
}
