package sketches

import (
	"cmp"
	"slices"
)

// The functions in this file take what NewTheta made, and give a new sketch of the same size.

// ThetaUnion stands for the values that are in either sketch.
func ThetaUnion(a, b Counter) Counter {
	x, y := settledPair(a, b)
	return &theta{nominal: x.nominal, threshold: min(x.threshold, y.threshold), hashes: slices.Concat(x.hashes, y.hashes), inputs: 2, unsettled: true}
}

// ThetaIntersection stands for the values that are in both sketches.
func ThetaIntersection(a, b Counter) Counter {
	x, y := settledPair(a, b)
	return &theta{nominal: x.nominal, threshold: min(x.threshold, y.threshold), hashes: filterBy(x.hashes, y.hashes, true), unsettled: true}
}

// ThetaDifference stands for the values that are in the first sketch and not in the second.
func ThetaDifference(a, b Counter) Counter {
	x, y := settledPair(a, b)
	return &theta{nominal: x.nominal, threshold: min(x.threshold, y.threshold), hashes: filterBy(x.hashes, y.hashes, false), unsettled: true}
}

// ThetaIsSample reports whether a sketch has dropped hashes, so that its count is an estimate.
func ThetaIsSample(sketch Counter) bool {
	t := sketch.(*theta)
	t.settle()
	return t.threshold < keepAll
}

func settledPair(a, b Counter) (x, y *theta) {
	x = a.(*theta)
	y = b.(*theta)
	x.settle()
	y.settle()
	return x, y
}

// filterBy gives the items that are in a sorted list, or else those that are not.
func filterBy[T cmp.Ordered](items, sorted []T, inList bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		_, found := slices.BinarySearch(sorted, item)
		return found != inList
	})
}
