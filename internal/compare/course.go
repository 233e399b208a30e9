package compare

import (
	"fmt"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// A Course is how the race of a raced run went. The lists hold labels, in the order of the run's plan.
type Course struct {
	Over bool `json:"over"`
	// Leaders is empty until it is over. Several are a tie.
	Leaders []string `json:"leaders"`
	In      []string `json:"still_in"`

	standings map[string]standing
}

// A standing ranks before any mean does. Without a course, all have the same.
type standing int

const (
	leading standing = iota - 2
	stillIn
	behind
)

func courseOf(s *runfolder.Folder) (*Course, error) {
	went, err := s.Course()
	if err != nil {
		return nil, err
	}
	c := &Course{Over: went.Over, Leaders: append([]string{}, went.Leaders...), standings: map[string]standing{}}
	for _, planned := range s.Candidates {
		if !went.Dropped[planned.Label] {
			c.In, c.standings[planned.Label] = append(c.In, planned.Label), stillIn
		}
	}
	for _, label := range c.Leaders {
		c.standings[label] = leading
	}
	return c, nil
}

func (c *Course) standing(label string) standing {
	if c == nil {
		return behind
	}
	return c.standings[label]
}

func (c *Course) verdict() string {
	switch {
	case !c.Over:
		return fmt.Sprintf("The race is unfinished, with %s still in; finish it with --resume. A race gives no significance verdict.", list(c.In))
	case len(c.Leaders) == 0:
		return "The race has no leader, since no trial has a reward."
	case len(c.Leaders) > 1:
		return fmt.Sprintf("The race %s. A race gives no significance verdict.", pick(c.Leaders))
	}
	return fmt.Sprintf("The race %s. A race gives no significance verdict: to test the leader, run it and the baseline afresh without --race.", pick(c.Leaders))
}

func pick(leaders []string) string {
	if len(leaders) > 1 {
		return "ends in a tie of " + list(leaders)
	}
	return "picks " + leaders[0]
}
