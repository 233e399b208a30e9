package compare

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// maxPairs bounds candidates × tasks, which a small file of unrelated names could make huge.
const maxPairs = 2_000_000

// A loader merges sources.
type loader struct {
	Table
	byIdentity map[identity]*candidate
	taskSeen   map[string]origin
	runSeen    map[runKey]string
	rowSeen    map[rowKey]position
	variety    variety
	skipped    map[string]bool
}

func newLoader() *loader {
	return &loader{
		Table: Table{high: 1}, byIdentity: map[identity]*candidate{}, taskSeen: map[string]origin{},
		runSeen: map[runKey]string{}, rowSeen: map[rowKey]position{}, variety: variety{}, skipped: map[string]bool{},
	}
}

// An identity is all that must agree for results to be pooled. A CSV file gives only the label.
type identity struct{ label, setup string }

// An origin says where a task was first seen. Only a run gives digests.
type origin struct {
	digest, source string
	images         []string
}

// Load reads and merges run folders and CSV files.
func Load(paths ...string) (*Table, error) {
	l := newLoader()
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("%w; name a run's folder or a CSV file", err)
		}
		if info.IsDir() {
			err = l.readRun(path, len(paths) == 1)
		} else {
			err = l.readCSV(path)
		}
		if err != nil {
			return nil, err
		}
	}
	return l.finish()
}

func (l *loader) candidate(id identity, first candidate) *candidate {
	if l.byIdentity[id] == nil {
		c := first
		c.byTask = map[string][]outcome{}
		l.byIdentity[id], l.candidates = &c, append(l.candidates, &c)
	}
	return l.byIdentity[id]
}

func (l *loader) widen(reward float64) { l.low, l.high = min(l.low, reward), max(l.high, reward) }

func (l *loader) finish() (*Table, error) {
	t := l.Table
	t.tasks = slices.Sorted(maps.Keys(l.taskSeen))
	if len(t.candidates) == 0 || len(t.tasks) == 0 {
		return nil, errors.New("there are no results; name a run's folder or a CSV file that has some")
	}
	if len(t.candidates) > maxPairs/len(t.tasks) {
		return nil, fmt.Errorf("%d candidates on %d tasks pass the limit of %d pairs; compare fewer at once", len(t.candidates), len(t.tasks), maxPairs)
	}
	t.warnings = l.variety.warnings()
	if names := slices.Sorted(maps.Keys(l.skipped)); len(names) > 0 {
		t.warnings = append(t.warnings, fmt.Sprintf("A run skipped what it could not run: %s.", list(names)))
	}
	t.tellApart()
	t.fill()
	t.warnings = slices.Concat(t.warnings, lookAlikes(t.labels()), lookAlikes(t.tasks))
	return &t, nil
}

// A runKey is the same in every copy of a run, also after one has been resumed.
type runKey struct {
	created int64
	seed    uint64
	label   string
}

func (l *loader) readRun(dir string, alone bool) error {
	s, err := runfolder.Open(dir)
	if err != nil {
		return err
	}
	if err := l.addTasks(s); err != nil {
		return err
	}
	byLabel, err := l.addCandidates(s)
	if err != nil {
		return err
	}
	for r, err := range s.Results() {
		if err != nil {
			return err
		}
		c := byLabel[r.Harness]
		c.usage.Add(r.Usage)
		c.paid.Add(r.Paid)
		c.scripted = c.scripted || r.Scripted
		o, trials := outcomeOf(r), c.byTask[r.Task]
		trials[len(trials)-s.Reps+r.Rep-1] = o // this run's are the last
		l.widen(o.reward)
	}
	if alone && s.Race {
		l.course, err = courseOf(s)
	}
	return err
}

func outcomeOf(r *trial.Result) outcome {
	switch {
	case r.Reward == nil:
		return outcome{state: failed}
	case r.Status == trial.HarnessFault:
		return outcome{state: faulted}
	}
	return outcome{state: graded, reward: *r.Reward}
}

func (l *loader) addTasks(s *runfolder.Folder) error {
	for _, t := range s.Tasks {
		if first := l.taskSeen[t.Name]; first.digest == "" {
			l.taskSeen[t.Name] = origin{t.Digest, s.Dir, t.Images}
		} else if first.digest != t.Digest {
			return fmt.Errorf("the task %q differs between %s and %s; compare those runs one at a time", t.Name, first.source, s.Dir)
		} else if !slices.Equal(first.images, t.Images) {
			return fmt.Errorf("the task %q ran in different images in %s and %s; compare those runs one at a time", t.Name, first.source, s.Dir)
		}
	}
	for _, t := range s.Skipped {
		l.skipped[t.Name] = true
	}
	return nil
}

// addCandidates enters every planned trial as missing.
func (l *loader) addCandidates(s *runfolder.Folder) (map[string]*candidate, error) {
	shared := l.addConditions(s)
	digests, byLabel := map[string]string{}, map[string]*candidate{}
	for _, h := range s.Harnesses {
		digests[h.Name] = h.Digest
	}
	for _, planned := range s.Candidates {
		key := runKey{s.CreatedAt.UnixNano(), s.Seed, planned.Label}
		if first, twice := l.runSeen[key]; twice {
			return nil, fmt.Errorf("%s and %s hold the same trials of %q; name only one of them", first, s.Dir, planned.Label)
		}
		l.runSeen[key] = s.Dir
		setup, err := json.Marshal(append(setupOf(s, planned), digests[planned.Harness], shared))
		if err != nil {
			return nil, err
		}
		c := l.candidate(identity{planned.Label, string(setup)}, candidate{Candidate: planned, source: s.Dir})
		c.raced, byLabel[planned.Label] = c.raced || s.Race, c
		for _, t := range s.Tasks {
			c.byTask[t.Name] = append(c.byTask[t.Name], make([]outcome, s.Reps)...)
		}
	}
	return byLabel, nil
}

// setupOf lists what the plan says of a candidate's agent and models, prices aside.
func setupOf(s *runfolder.Folder, c runfolder.Candidate) []any {
	setup := []any{c}
	if m := s.MemoryOf(c.Label); m != nil {
		setup = append(setup, m.Digest)
	}
	for _, a := range s.Agents {
		if a.Name == c.Agent {
			setup = append(setup, a)
		}
	}
	for _, m := range s.Models {
		if m.Name == c.Model {
			setup = append(setup, m.Digest)
		}
	}
	for _, m := range s.Aliases {
		if c.Harness != runfolder.Bare {
			setup = append(setup, m.Alias, m.Name, m.Digest)
		}
	}
	return setup
}

// A variety holds the values that the runs have for each thing, by the words for a difference in it.
type variety map[string]map[string]bool

func (v variety) note(words, value string) {
	if v[words] == nil {
		v[words] = map[string]bool{}
	}
	v[words][value] = true
}

func (v variety) warnings() (warnings []string) {
	for _, words := range slices.Sorted(maps.Keys(v)) {
		if len(v[words]) > 1 {
			warnings = append(warnings, fmt.Sprintf("The runs %s, which may explain a difference.", words))
		}
	}
	return warnings
}

// addConditions returns those that are part of a candidate's identity. A model's address is not: the same
// server may come back on another port.
func (l *loader) addConditions(s *runfolder.Folder) map[string]string {
	all := settings.Conditions(&s.Record)
	for words, value := range all {
		l.variety.note(words, value)
	}
	for _, m := range slices.Concat(s.Models, s.Aliases) {
		l.variety.note("reached "+m.Name+" at different base URLs", m.Address)
	}
	return all
}

// tidyName gives one form to names that no reader of a CSV file could tell apart.
func tidyName(name string) string { return norm.NFC.String(strings.ReplaceAll(name, "\u00a0", " ")) }

func checkName(column, name string) error {
	if name == "" {
		return fmt.Errorf("the %s is empty; name one in every row", column)
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("the %s %.80q is not UTF-8; save the file as UTF-8", column, name)
	}
	return nil
}

// lookAlikes warns of names that may be one name typed in two ways.
func lookAlikes(names []string) (warnings []string) {
	seen := map[string]string{}
	for _, name := range names {
		key := strings.Map(func(r rune) rune {
			if !unicode.IsGraphic(r) {
				return -1
			}
			return unicode.ToLower(r)
		}, strings.TrimSuffix(norm.NFKC.String(name), "."))
		if other, ok := seen[key]; ok {
			warnings = append(warnings, fmt.Sprintf("%+q and %+q look alike, and are taken as two names.", other, name))
		}
		seen[key] = name
	}
	return warnings
}

// tellApart adds its source to each label that several candidates have.
func (t *Table) tellApart() {
	uses, warned := map[string]int{}, map[string]bool{}
	for _, c := range t.candidates {
		uses[c.Label]++
	}
	for _, c := range t.candidates {
		label := c.Label
		if uses[label] == 1 {
			continue
		}
		if !warned[label] {
			warned[label] = true
			t.warnings = append(t.warnings, fmt.Sprintf(
				"The results named %s are kept apart, since they are not known to share one harness digest, agent, model, budget and terms.", label))
		}
		for uses[c.Label] > 0 {
			c.Label += " (" + c.source + ")"
		}
		uses[c.Label] = 1
	}
}
