package episode

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

const attemptsDir = "attempts"

// AttemptDir returns where an episode's folder holds an attempt, which is laid out like an episode.
func AttemptDir(dir string, number int) string {
	return filepath.Join(dir, attemptsDir, strconv.Itoa(number))
}

// AttemptDirs returns those of all the attempts in an episode's folder, in order.
func AttemptDirs(dir string) (dirs []string) {
	for n := 1; ; n++ {
		if _, err := os.Stat(AttemptDir(dir, n)); err != nil {
			return dirs
		}
		dirs = append(dirs, AttemptDir(dir, n))
	}
}

// A Part is one of the episodes that a trial holds: a step's own, or one of its attempts.
type Part struct {
	Dir string
	// Step counts from 1, and is 0 in a trial of one step. Attempt is 0 for the step's own episode.
	Step, Attempt int
}

// Parts returns each step's episode, and after it its attempts.
func Parts(stepDirs []string) (parts []Part) {
	for i, dir := range stepDirs {
		own := Part{Dir: dir}
		if len(stepDirs) > 1 {
			own.Step = i + 1
		}
		parts = append(parts, own)
		for n, dir := range AttemptDirs(dir) {
			parts = append(parts, Part{Dir: dir, Step: own.Step, Attempt: n + 1})
		}
	}
	return parts
}

// String is as in "step 2, attempt 1", and empty for the own episode of a trial of one step.
func (p Part) String() string {
	switch {
	case p.Step > 0 && p.Attempt > 0:
		return fmt.Sprintf("step %d, attempt %d", p.Step, p.Attempt)
	case p.Step > 0:
		return fmt.Sprint("step ", p.Step)
	case p.Attempt > 0:
		return fmt.Sprint("attempt ", p.Attempt)
	}
	return ""
}
