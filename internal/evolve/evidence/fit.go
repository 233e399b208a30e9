package evidence

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A Fit is what is believed of the changes' effects on reward, as shares of [Fit.Unit], or on the logarithm of cost.
type Fit struct {
	*design
	outcome
	mean       *mat.VecDense // nil if there is no change yet
	covariance *mat.SymDense
	noise      float64
}

// Unit returns the range of the rewards so far.
func (f *Fit) Unit() float64 { return f.unit }

// Gain returns what one version adds to another on the validation tasks. The training trials count too, as far as effects on the two
// splits go together.
func (f *Fit) Gain(of, over Version) evolution.Estimate {
	difference := f.difference(of, over, task.Validation)
	return evolution.Estimate{Mean: f.sum(difference), SD: math.Sqrt(max(f.product(difference, difference), 0))}
}

// Learns returns by how much the variance of [Fit.Gain] would shrink if both versions played this many more trials on a split.
func (f *Fit) Learns(of, over Version, split task.Split, trials int) float64 {
	wanted, measured := f.difference(of, over, task.Validation), f.difference(of, over, split)
	common := f.product(wanted, measured)
	return common * common / (f.product(measured, measured) + 2*f.noise/float64(trials))
}

// Weight returns how much a trial of a task tells, where the mean task has 1. So has a task that nobody has played.
func (f *Fit) Weight(split task.Split, name string) float64 {
	if weight, played := f.weights[taskKey{split, name}]; played {
		return weight
	}
	return 1
}

// A signedTerm is an effect that is added, or subtracted.
type signedTerm struct {
	index int
	sign  float64
}

// difference returns the effects that set two versions apart. Those that both hold are left out, since they cancel.
func (f *Fit) difference(of, over Version, split task.Split) (terms []signedTerm) {
	signs := map[int]float64{}
	added, subtracted := f.termsOf(of, split), f.termsOf(over, split)
	for _, index := range added {
		signs[index]++
	}
	for _, index := range subtracted {
		signs[index]--
	}
	for _, index := range append(added, subtracted...) {
		if signs[index] != 0 {
			terms = append(terms, signedTerm{index, signs[index]})
		}
	}
	return terms
}

func (f *Fit) sum(terms []signedTerm) (sum float64) {
	for _, t := range terms {
		sum += t.sign * f.mean.AtVec(t.index)
	}
	return sum
}

// product returns the covariance of two sums of effects.
func (f *Fit) product(a, b []signedTerm) (covariance float64) {
	for _, s := range a {
		for _, t := range b {
			covariance += s.sign * t.sign * f.covariance.At(s.index, t.index)
		}
	}
	return covariance
}
