package sketches

import (
	_ "embed"
	"encoding/json"
	"math"
	"sync"
)

//go:embed hllplus_bias.json
var biasJSON []byte

// biasTable holds what Heule, Nunkesser and Hall measured for one precision of
// HyperLogLog++.
type biasTable struct {
	Threshold    float64   // below it, linear counting is the better estimate
	RawEstimates []float64 // nearly, but not quite, ascending
	Biases       []float64 // one for each raw estimate
}

// biasTables returns the tables by precision, from 4 to 18.
var biasTables = sync.OnceValue(func() map[int]biasTable {
	var file struct{ Precisions map[int]biasTable }
	if err := json.Unmarshal(biasJSON, &file); err != nil {
		panic("sketches: embedded bias tables: " + err.Error())
	}
	return file.Precisions
})

// bias averages the biases of the six nearest raw estimates, nearest first. Of
// several at the same distance, Pinot's library counts only the last.
func (t biasTable) bias(estimate float64) float64 {
	const neighbours = 6
	sum := 0.0
	taken := -1.0
	for range neighbours {
		nearest := 0
		least := math.Inf(1)
		for i, raw := range t.RawEstimates {
			distance := math.Abs(estimate - raw)
			if distance > taken && distance <= least {
				nearest = i
				least = distance
			}
		}
		sum += t.Biases[nearest]
		taken = least
	}
	return sum / neighbours
}
