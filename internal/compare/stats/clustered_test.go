package stats

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// All the values of a cluster are equal, and the large clusters are the ones that gain. The control takes each value for a draw of its own.
func TestClusteredCoverage(t *testing.T) {
	t.Parallel()
	const samples, trueMean = 500, (0.3*8 - 0.2*1) / (0.3*8 + 0.2*1 + 0.5*2)
	rng, held, control := rand.New(rand.NewPCG(1, 1)), 0, 0
	for range samples {
		var means, sizes, values []float64
		for range 20 {
			mean, size := 0.0, 2
			if u := rng.Float64(); u < 0.3 {
				mean, size = 1, 8
			} else if u < 0.5 {
				mean, size = -1, 1
			}
			means, sizes, values = append(means, mean), append(sizes, float64(size)), append(values, slices.Repeat([]float64{mean}, size)...)
		}
		if low, high := ClusteredInterval(means, sizes, -1, 1); low <= trueMean && trueMean <= high {
			held++
		}
		if low, high := Interval(values, -1, 1); low <= trueMean && trueMean <= high {
			control++
		}
	}
	if held < samples*95/100 || control > samples*90/100 {
		t.Errorf("%d of %d intervals hold the mean, and %d of the control's", held, samples, control)
	}
}
