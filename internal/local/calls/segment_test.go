package calls

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"
)

// twoCalls has the parts of a segment that Copy edits.
func twoCalls(ids string) Segment {
	indexes := []byte("marker..")
	indexes = binary.BigEndian.AppendUint64(indexes, 1000)
	indexes = binary.BigEndian.AppendUint64(indexes, 2000)
	indexes = append(indexes, "marker.."+ids...)
	return Segment{name: "calls", files: map[string][]byte{
		indexesFile:  indexes,
		creationFile: make([]byte, 16),
		indexMapFile: []byte("callstarttimemillis.dictionary.startOffset = 0\ncallstarttimemillis.dictionary.size = 24\n" +
			"correlationid.dictionary.startOffset = 24\ncorrelationid.dictionary.size = 32\n"),
		propertiesFile: []byte("segment.name = calls\nsegment.start.time = 1000\nsegment.end.time = 2000\n" +
			"column.callstarttimemillis.cardinality = 2\ncolumn.callstarttimemillis.maxValue = 2000\n" +
			"column.correlationid.cardinality = 2\ncolumn.correlationid.minValue = 000000000001\n"),
	}}
}

func TestCopyHasOtherTimesAndIDs(t *testing.T) {
	const ids = "000000000001" + "0000ffffffff"
	original := twoCalls(ids)
	copied, err := original.Copy(26, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	indexes := copied.files[indexesFile]
	if binary.BigEndian.Uint64(indexes[8:]) != 2000 || binary.BigEndian.Uint64(indexes[16:]) != 3000 || string(indexes[32:]) != "001a00000001001affffffff" {
		t.Errorf("the dictionaries are %q", indexes)
	}
	properties := string(copied.files[propertiesFile])
	for _, want := range []string{"name = calls_26", "start.time = 2000", "end.time = 3000", "maxValue = 3000", "minValue = 001a00000001"} {
		if !strings.Contains(properties, want+"\n") {
			t.Errorf("no line ends in %q:\n%s", want, properties)
		}
	}
	if slices.Equal(copied.files[creationFile], original.files[creationFile]) {
		t.Error("the copy has the original's checksum")
	}
	for name, content := range twoCalls(ids).files {
		if !slices.Equal(original.files[name], content) {
			t.Errorf("the original's %s has changed", name)
		}
	}
}

func TestCopyRefusesIDsThatItWouldUnsort(t *testing.T) {
	if _, err := twoCalls("0001ffffffff"+"000200000000").Copy(1, time.Second); err == nil {
		t.Error("ids with no room for a number were copied")
	}
}
