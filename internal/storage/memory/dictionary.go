package memory

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"decant/internal/pinot"
)

// dictionary numbers the distinct values of a column. Neighbouring parts share one,
// so that a scan looks each value up once for all of them. It only grows, and only
// the goroutine that loads parts makes it grow.
type dictionary struct {
	values atomic.Pointer[[]pinot.Value] // by code
	bytes  int64

	mu    sync.RWMutex
	codes map[pinot.Value]int32
}

const (
	// slack is how many times as many values as a part has its dictionary may hold.
	// The part's index has a slot for each.
	slack = 8
	// fewValues is how many values are worth sharing even if all are new, as times are.
	fewValues = 32
)

// dictionaryFor gives like if it suits some distinct values, and else a new one.
func dictionaryFor(values []pinot.Value, like *dictionary) *dictionary {
	if like != nil {
		known := len(like.find(values, nil))
		if alike := len(values) <= fewValues || 4*known >= len(values); alike && len(like.all())+len(values)-known <= slack*len(values) {
			return like
		}
	}
	d := &dictionary{codes: make(map[pinot.Value]int32, len(values))}
	d.values.Store(new(make([]pinot.Value, 0, len(values))))
	return d
}

// foresee gives the codes that distinct values will have once the missing ones are added.
func (d *dictionary) foresee(values []pinot.Value) (codes []int32, missing []pinot.Value) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, v := range values {
		code, known := d.codes[v]
		if !known {
			code, missing = int32(len(d.codes)+len(missing)), append(missing, v)
		}
		codes = append(codes, code)
	}
	return codes, missing
}

func (d *dictionary) add(missing []pinot.Value) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, v := range missing {
		d.codes[v] = int32(len(d.codes))
	}
	d.values.Store(new(append(d.all(), missing...)))
	d.bytes += entriesSize(missing)
}

func entriesSize(values []pinot.Value) (bytes int64) {
	for _, v := range values { // each is in the map and in the list, which both have room to spare
		bytes += 9*int64(unsafe.Sizeof(v))/2 + int64(len(v.Text()))
	}
	return bytes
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
