package evidence

import (
	"gonum.org/v1/gonum/mat"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A prior holds the standard deviations that effects are taken to have before any trial, in an [outcome]'s units.
type prior struct {
	common       float64 // of a change's effect on all tasks
	trainingOnly float64 // of what it adds on the training tasks, which its author has seen
	perTask      float64 // of how its effect differs from task to task, which matters in a small split
	mix          float64 // of how far a mix is from the sum of its changes
}

// oneTask is the standard deviation of a change's effect on the task that it moves most. In a split of a few tasks, that is much of the mean.
const oneTask = 0.5

// equations are the normal equations of a weighted regression of an outcome on the effects, with the tasks' own levels taken out.
type equations struct {
	matrix  *mat.SymDense
	vector  *mat.VecDense
	squares float64 // the weighted sum of squares that the effects have to explain
}

// fit returns the posterior of the effects. Most changes do little and a few do much, so the prior has heavy tails: each effect has
// a scale of its own, which is estimated in turns with the effects and the noise.
func (d *design) fit(o outcome, p prior) *Fit {
	const (
		turns       = 4
		firstScale  = 4 // Starting wide lets a large effect be found from few trials.
		guessWeight = 2 // The first guess at the noise counts as this many trials.
	)
	f := &Fit{design: d, outcome: o, noise: o.noise}
	if d.terms == 0 {
		return f
	}
	e := d.equations(o)
	scales := make([]float64, len(d.candidates))
	for n := range scales {
		scales[n] = firstScale
	}
	for range turns {
		precision := mat.NewSymDense(d.terms, nil)
		precision.ScaleSym(1/f.noise, e.matrix)
		for n, first := range d.term {
			block := p.precision(d, n)
			for i := range block {
				for j := range i + 1 {
					precision.SetSym(first+i, first+j, precision.At(first+i, first+j)+block[i][j]/scales[n])
				}
			}
		}
		f.covariance = invert(precision)
		f.mean = mat.NewVecDense(d.terms, nil)
		f.mean.MulVec(f.covariance, e.vector)
		f.mean.ScaleVec(1/f.noise, f.mean)
		for n := range d.term {
			scales[n] = f.scaleOf(n, p)
		}
		unexplained, fitted := f.residual(e)
		freedom := max(float64(len(d.trials)-len(d.tasks))-fitted, 0)
		f.noise = (unexplained + guessWeight*o.noise) / (freedom + guessWeight)
	}
	return f
}

// precision returns the inverse of the prior covariance of a candidate's own terms.
func (p prior) precision(d *design, number int) [][]float64 {
	common, perTask := p.common*p.common, p.perTask*p.perTask
	switch d.candidates[number].Origin {
	case evolution.Mixed:
		return [][]float64{{1 / (p.mix * p.mix)}}
	case evolution.Merged: // Its own change is only what the proposer did beyond the merge.
		common, perTask = common/4, perTask/4
	}
	ofSplit := func(split task.Split) float64 {
		tasks := float64(d.taskCounts[split])
		return perTask/tasks + (oneTask/tasks)*(oneTask/tasks)
	}
	validation := common + ofSplit(task.Validation)
	training := common + ofSplit(task.Train) + p.trainingOnly*p.trainingOnly
	determinant := validation*training - common*common
	return [][]float64{{training / determinant, -common / determinant}, {-common / determinant, validation / determinant}}
}

// scaleOf returns by how much to multiply the prior variance of a candidate's own terms, as for Student's t distribution.
func (f *Fit) scaleOf(number int, p prior) float64 {
	const freedom = 3
	first, block, size := f.term[number], p.precision(f.design, number), 0.0
	for i := range block {
		for j := range block {
			size += block[i][j] * (f.mean.AtVec(first+i)*f.mean.AtVec(first+j) + f.covariance.At(first+i, first+j))
		}
	}
	return (freedom + size) / float64(freedom+len(block))
}

// residual returns the sum of squares that the fit leaves, and the degrees of freedom that it takes.
func (f *Fit) residual(e equations) (unexplained, fitted float64) {
	for i := range f.terms {
		for j := range f.terms {
			fitted += f.covariance.At(i, j) * e.matrix.At(i, j) / f.noise
		}
	}
	return max(e.squares-2*mat.Dot(f.mean, e.vector)+mat.Inner(f.mean, e.matrix, f.mean), 0), fitted
}

func (d *design) equations(o outcome) equations {
	e := equations{matrix: mat.NewSymDense(d.terms, nil), vector: mat.NewVecDense(d.terms, nil)}
	for _, split := range []task.Split{task.Train, task.Validation} {
		sums := candidateSums{pairs: mat.NewDense(len(d.candidates), len(d.candidates), nil), values: make([]float64, len(d.candidates))}
		for _, t := range d.tasks {
			if t.split == split {
				sums.addTask(d, t, o)
			}
		}
		e.add(d, sums, split)
	}
	return e
}

// candidateSums are the normal equations of one split for the candidates' means. They are much quicker to gather than those for the effects.
type candidateSums struct {
	pairs   *mat.Dense
	values  []float64
	squares float64
}

// addTask adds a task's trials, less what the task's own level explains.
func (s *candidateSums) addTask(d *design, t *playedTask, o outcome) {
	weight := o.weights[t.taskKey]
	played := map[int]float64{} // each candidate's part in the task's level
	var total, level float64
	for _, slot := range t.slots {
		for a, i := range slot.trials {
			one := d.trials[i].Candidate
			for b, j := range slot.trials {
				w, other := slot.weights.At(a, b), d.trials[j].Candidate
				s.pairs.Set(one, other, s.pairs.At(one, other)+w*weight)
				s.values[one] += w * o.values[j]
				s.squares += w * o.values[i] * o.values[j] / weight
				played[one] += w * weight
				total += w * weight
				level += w * o.values[j]
			}
		}
	}
	s.squares -= level * level / total
	for one, part := range played {
		s.values[one] -= part * level / total
		for other, otherPart := range played {
			s.pairs.Set(one, other, s.pairs.At(one, other)-part*otherPart/total)
		}
	}
}

// add turns the sums for candidates into sums for the effects that they hold, and adds those.
func (e *equations) add(d *design, s candidateSums, split task.Split) {
	holds := mat.NewDense(len(d.candidates), d.terms, nil)
	for n := range d.term {
		for _, term := range d.termsOf(VersionOf(d.candidates, n), split) {
			holds.Set(n, term, 1)
		}
	}
	var matrix mat.Dense
	matrix.Product(holds.T(), s.pairs, holds)
	e.matrix.AddSym(e.matrix, mat.NewSymDense(d.terms, matrix.RawMatrix().Data))
	var vector mat.VecDense
	vector.MulVec(holds.T(), mat.NewVecDense(len(s.values), s.values))
	e.vector.AddVec(e.vector, &vector)
	e.squares += s.squares
}
