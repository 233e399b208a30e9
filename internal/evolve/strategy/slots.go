package strategy

import (
	"cmp"
	"math"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// This file chooses the tasks and repetitions that a round plays.

type playedKey struct {
	split task.Split
	evolution.Slot
}

const (
	// crowd is how many candidates play a slot before a new repetition is opened. Those in one slot share episodes, which is cheap, but
	// they also share its luck.
	crowd = 12
	// leastWeight is added to each task's weight, since a change may well mend a task that has always been failed.
	leastWeight = 0.15
)

// firstLook returns a round of a candidate alone on the training tasks, or nil if the budget has no room for one. It prefers the slots
// that its parent has played, where it pays only from its first act.
func (s *Search) firstLook(number int) *evolution.Round {
	arms := []evolution.Arm{{Base: number}}
	var slots []evolution.Slot
	order := map[evolution.Slot]float64{}
	for _, t := range s.Trials {
		isNew := !slices.Contains(s.played[playedKey{t.Split, t.Slot}], number)
		if _, listed := order[t.Slot]; t.Split == task.Train && t.Candidate == *s.all[number].Parent && isNew && !listed {
			// This draws by weight, and without replacement.
			slots, order[t.Slot] = append(slots, t.Slot), math.Pow(s.random.Float64(), 1/s.weight(task.Train, t.Task))
		}
	}
	slices.SortStableFunc(slots, func(a, b evolution.Slot) int { return cmp.Compare(order[b], order[a]) })
	size := s.Budget.affords(s.lookSize())
	if size == 0 {
		return nil
	}
	slots = slots[:min(size, len(slots))]
	for _, more := range s.drawSlots(task.Train, size-len(slots), arms) {
		if !slices.Contains(slots, more) {
			slots = append(slots, more)
		}
	}
	return &evolution.Round{Split: task.Train, Arms: arms, Slots: slots}
}

// confirmation returns the validation trials that an arm needs before it may lead. It returns nil if it needs none, or if they do not fit.
func (s *Search) confirmation(arm evolution.Arm) *evolution.Round {
	if len(arm.Toggles) == 0 && s.mayLead(arm.Base) {
		return nil
	}
	size := s.confirmationSize()
	if s.Budget.affords(2*size) < 2*size {
		return nil
	}
	// The leader may have played some of the slots already. It goes first, so that the other can follow its episodes.
	slots := s.drawSlots(task.Validation, size, []evolution.Arm{arm})
	return &evolution.Round{Split: task.Validation, Arms: []evolution.Arm{{Base: s.leader}, arm}, Slots: slots}
}

func (s *Search) weight(split task.Split, name string) float64 {
	return s.model.Reward.Weight(split, name) + leastWeight
}

// drawSlots returns slots that none of the arms has played. Each task gets a number of them that is in proportion to its weight, but
// none is left out while it has never been played.
func (s *Search) drawSlots(split task.Split, size int, arms []evolution.Arm) (slots []evolution.Slot) {
	names := slices.Clone(s.Tasks[split])
	s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	isOpen := func(slot evolution.Slot) bool {
		players := s.played[playedKey{split, slot}]
		hasPlayed := func(arm evolution.Arm) bool { return len(arm.Toggles) == 0 && slices.Contains(players, arm.Base) }
		return len(players) < crowd && !slices.ContainsFunc(arms, hasPlayed) && !slices.Contains(slots, slot)
	}
	add := func(name string) {
		slot := evolution.Slot{Task: name, Rep: 1}
		for !isOpen(slot) {
			slot.Rep++
		}
		slots = append(slots, slot)
	}
	var total float64
	for _, name := range names {
		total += s.weight(split, name)
		if len(slots) < size && len(s.played[playedKey{split, evolution.Slot{Task: name, Rep: 1}}]) == 0 {
			add(name)
		}
	}
	// Evenly spaced points fall on the tasks, which are laid end to end by weight.
	wanted := size - len(slots)
	next, end := s.random.Float64(), 0.0
	for i, name := range names {
		end += s.weight(split, name) / total * float64(wanted)
		for len(slots) < size && (next < end || i == len(names)-1) {
			add(name)
			next++
		}
	}
	return slots
}
