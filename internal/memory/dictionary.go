package memory

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"decant/internal/pinot"
)

// dictionary numbers the distinct values of a column. Neighbouring parts share one,
// so that a scan looks each value up once for all of them. It only grows.
type dictionary struct {
	values atomic.Pointer[[]pinot.Value] // by code
	bytes  atomic.Int64

	mu    sync.RWMutex
	codes map[pinot.Value]int32
}

// slack is how many times as many values as a part has its dictionary may hold. The
// part's index has a slot for each.
const slack = 8

// dictionaryFor gives like if it has room for some distinct values, and else a new one.
func dictionaryFor(values []pinot.Value, like *dictionary) *dictionary {
	if like != nil && len(like.all())+len(values)-len(like.find(values, nil)) <= slack*len(values) {
		return like
	}
	d := &dictionary{codes: make(map[pinot.Value]int32, len(values))}
	d.values.Store(new(make([]pinot.Value, 0, len(values))))
	return d
}

// add gives the codes of values, and the bytes by which the dictionary grew.
func (d *dictionary) add(values []pinot.Value) (codes []int32, grown int64) {
	// A value is in the map and in the list, each of which has room to spare.
	const entryBytes = 3 * int64(unsafe.Sizeof(pinot.Value{}))
	d.mu.Lock()
	defer d.mu.Unlock()
	all := d.all()
	for _, v := range values {
		code, known := d.codes[v]
		if !known {
			code = int32(len(all))
			d.codes[v], all, grown = code, append(all, v), grown+entryBytes+int64(len(v.Text()))
		}
		codes = append(codes, code)
	}
	d.values.Store(&all)
	d.bytes.Add(grown)
	return codes, grown
}

// find appends the codes of those of values that the dictionary has.
func (d *dictionary) find(values []pinot.Value, codes []int32) []int32 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, v := range values {
		if code, known := d.codes[v]; known {
			codes = append(codes, code)
		}
	}
	return codes
}

// all gives the values so far, by their codes.
func (d *dictionary) all() []pinot.Value { return *d.values.Load() }
