package race

import (
	"math"
	"slices"
)

// A Rule says which slots a race plays, and when it drops a candidate. A run stores its rule and not its course, which is worked out
// again from the rewards. So a rule that was released must never change: a change is a new Rule.
type Rule int

const (
	// TwoErrors plays every slot, and drops a candidate that is two standard errors behind. Runs that name no rule used it.
	TwoErrors Rule = iota
	// SmallLoss plays uniform tasks half as often, and drops a candidate once little is likely to be lost by that.
	SmallLoss

	// Latest is the rule of a new race.
	Latest = SmallLoss
)

// The constants of [SmallLoss] were chosen on synthetic fields like those of TestMixedFields, and on no real results.
const (
	// tolerableLoss is how much mean reward a drop may be expected to lose, as a share of the rewards' range: a tenth of a point.
	tolerableLoss = 0.001
	// unseenUpsets is how many differences of the rewards' whole range are added to the variance. Candidates that share episodes tie
	// until one acts, and a run of ties must not look like certainty.
	unseenUpsets = 2
	// taskShare is the share of the variance that is put down to which tasks suit whom. It is no noise once every task has been played.
	taskShare = 0.4
)

// dropStragglers drops the candidates that are far enough behind the leader, either over all trials or over the graded ones alone.
// Without the second test, one error's very low score could widen the standard error enough to save a candidate.
// The race is decided if the leader is left alone, or with candidates that have tied with it for so long that the choice does not matter.
func (r *Race) dropStragglers() (decided bool) {
	leader, score := r.Winner(), r.scorer()
	decided = true
	r.remaining = slices.DeleteFunc(r.remaining, func(c int) bool {
		if c == leader {
			return false
		}
		all, graded := r.deficits(r.rewards[leader], r.rewards[c], score)
		if r.isOut(all) || r.isOut(graded) {
			return true
		}
		decided = decided && r.rule != TwoErrors && r.losesLittle(all)
		return false
	})
	return decided
}

// A deficit sums how far a candidate is behind the leader, slot by slot. Its variance is that of a sign-flip test, which
// works at any scale of rewards, and does not fall to zero when a few differences happen to be equal.
type deficit struct {
	sum, squares float64
	slots        int     // a skipped slot counts as a tie, and one in which neither has a reward does not count
	span         float64 // the rewards' range, or the largest difference if an error made a larger one
}

func (f *deficit) add(d float64) {
	f.sum += d
	f.squares += float64(d * d) // the conversion prevents a fused multiply-add, so that every machine gets the same result
	f.slots++
	f.span = max(f.span, math.Abs(d))
}

// deficits returns how far a candidate's rewards are behind the leader's, over all its trials and over its graded ones.
func (r *Race) deficits(leader, own []float64, score func(float64) float64) (all, graded deficit) {
	all = deficit{slots: r.Skipped(), span: score(r.all.high) - score(r.all.low)}
	graded = all
	for i, reward := range own {
		if math.IsNaN(reward) && math.IsNaN(leader[i]) {
			continue
		}
		d := score(leader[i]) - score(reward)
		all.add(d)
		if !math.IsNaN(reward) {
			graded.add(d)
		}
	}
	return all, graded
}

func (r *Race) isOut(f deficit) bool {
	if r.rule == TwoErrors {
		return f.sum > 0 && f.sum >= 2*math.Sqrt(f.squares)
	}
	return f.sum > 0 && r.losesLittle(f)
}

// losesLittle reports whether choosing the leader over a candidate is expected to lose at most tolerableLoss. The loss is the amount by
// which the candidate is truly better, or 0 if it is not, and its true deficit is taken to be normal around the one seen.
func (r *Race) losesLittle(f deficit) bool {
	if f.span == 0 { // no two rewards have differed, so there is no telling what a difference would be worth
		return false
	}
	covered := min(1, float64(r.played)/float64(len(r.tasks)))
	se := math.Sqrt(f.squares/(f.span*f.span)*(1-taskShare*covered) + unseenUpsets)
	z := f.sum / f.span / se
	density, tail := math.Exp(-z*z/2)/math.Sqrt(2*math.Pi), math.Erfc(z/math.Sqrt2)/2
	return se*(density-z*tail) <= tolerableLoss*float64(f.slots)
}
