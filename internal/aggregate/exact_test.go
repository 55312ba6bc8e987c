package aggregate

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"decant/internal/pinot"
)

// collected finishes a call from some values of one type.
func collected(t *testing.T, call string, dataType pinot.DataType, values ...pinot.Value) (pinot.Value, error) {
	t.Helper()
	m, err := Parse(mustCall(t, call), Mode{})
	if err != nil {
		t.Fatal(err)
	}
	state, _ := m.States[0].New() // Parse has made one
	for _, v := range values {
		state.(Collector).Collect(v, dataType, 1)
	}
	return m.Finish([]Accumulator{state})
}

// The pairs have one hash code by the definitions in Java's documentation.
func TestABitmapCountsValuesWithOneHashOnce(t *testing.T) {
	for _, test := range []struct {
		dataType pinot.DataType
		a, b     pinot.Value
		want     int64
	}{
		{pinot.String, pinot.Text("Aa"), pinot.Text("BB"), 1},
		{pinot.Long, pinot.Whole(-1), pinot.Whole(0), 1},
		{pinot.Int, pinot.Whole(-1), pinot.Whole(0), 2},
		{pinot.Double, pinot.Real(0), pinot.Real(math.Float64frombits(1<<32 | 1)), 1},
	} {
		if got, err := collected(t, "DISTINCTCOUNTBITMAP(x)", test.dataType, test.a, test.b); err != nil || got.Int() != test.want {
			t.Errorf("the bitmap of the %s values %v and %v has %v (%v), want %d", test.dataType, test.a, test.b, got, err, test.want)
		}
		if got, _ := collected(t, "DISTINCTCOUNT(x)", test.dataType, test.a, test.b); got.Int() != 2 {
			t.Errorf("the set of %v and %v has %v", test.a, test.b, got)
		}
	}
}

func TestASetPastTheLimitIsCountedButNotStored(t *testing.T) {
	set := &valueSet{}
	padding := strings.Repeat("x", 1<<20)
	for i := range MaxStateBytes >> 20 {
		if Unstorable(set) {
			t.Fatalf("a set of %d MiB cannot be stored", i)
		}
		set.Collect(pinot.Text(fmt.Sprint(i, padding)), pinot.String, 1)
	}
	if !Unstorable(set) || Spoiled(set) != nil || set.members.Count() != MaxStateBytes>>20 {
		t.Errorf("a set past the limit: unstorable %t, spoiled by %v, %d members", Unstorable(set), Spoiled(set), set.members.Count())
	}
	reread := &valueSet{}
	if err := reread.Add(set.Cells()); err != nil || Spoiled(reread) == nil {
		t.Errorf("what takes its place was read as a set (%v)", err)
	}
}

func TestATieForTheLastValueIsLeftToPinot(t *testing.T) {
	m, err := Parse(mustCall(t, "LASTWITHTIME(x, ts, 'INT')"), Mode{})
	if err != nil {
		t.Fatal(err)
	}
	last, _ := m.States[0].New() // Parse has made one
	for _, step := range []struct {
		value, time int64
		want        string
	}{{1, 10, "1"}, {1, 10, "1"}, {2, 9, "1"}, {3, 10, "unsure"}, {3, 10, "unsure"}, {4, 11, "4"}} {
		cells, _ := m.States[0].Adapt([]pinot.Value{pinot.Whole(step.value), pinot.Whole(step.time)}) // packing cannot fail
		stored := last.Cells()
		last, _ = m.States[0].New()
		if err := errors.Join(last.Add(stored), last.Add(cells)); err != nil {
			t.Fatal(err)
		}
		value, err := m.Finish([]Accumulator{last})
		got := value.String()
		if err != nil {
			got = "unsure"
		}
		if got != step.want {
			t.Errorf("after %d at %d: got %s, want %s", step.value, step.time, got, step.want)
		}
	}
}

// FuzzPacked checks that whatever a packed state accepts, it can write and read back.
func FuzzPacked(f *testing.F) {
	f.Add(pack([]pinot.Value{pinot.Text("é"), pinot.Real(5), pinot.Bool(true)}))
	f.Add(pack([]pinot.Value{pinot.Array([]pinot.Value{pinot.Whole(-1), pinot.Real(math.Inf(1))}), {}, pinot.Time(7)}))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if values, err := unpack(stored); err == nil {
			again, err := unpack(pack(values))
			if err != nil || !bytes.Equal(pack(again), pack(values)) {
				t.Fatalf("%v was read back as %v (%v)", values, again, err)
			}
		}
		for _, kind := range []Kind{TextMin, Last, Bins} {
			state, _ := State{Kind: kind}.New() // it has no size
			reread, _ := State{Kind: kind}.New()
			if state.(Binary).Merge(stored) == nil && reread.Add(state.Cells()) != nil {
				t.Fatalf("%s cannot read what it wrote for %x", kind, stored)
			}
		}
	})
}
