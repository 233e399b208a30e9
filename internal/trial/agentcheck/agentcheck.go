// Package agentcheck drives a real agent, in the fence, through every hook and decision, and says which of them work. The
// model is a script on loopback, so it spends nothing.
package agentcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A Status is how a check ended.
type Status string

// The statuses. A gap is a failure that the agent's adapter knows of.
const (
	Works  Status = "works"
	Gap    Status = "gap"
	Failed Status = "failed"
)

// A Check is one thing that an agent was tried for.
type Check struct {
	Name   string `json:"name"`
	Shows  string `json:"shows"`
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"`
}

// A Report holds the checks that apply to an agent.
type Report struct {
	Agent   string `json:"agent"`
	Version string `json:"version,omitempty"`
	// Tested is the version that the adapter was written for.
	Tested string  `json:"tested,omitempty"`
	Checks []Check `json:"checks"`
	// OK is false if a check has failed.
	OK bool `json:"ok"`
}

// Options are for all checks.
type Options struct {
	// Backend is the fence's.
	Backend string
	// Slow is how long the slow provider and the slow hook take. The default is a second.
	Slow time.Duration
	// Only, if set, chooses the checks by name.
	Only func(name string) bool
	// Log, if set, is told all about an episode with a check that failed.
	Log func(text string)
}

// A check judges an episode. The error says what was seen in place of what it shows.
type check struct {
	name, shows string
	judge       func(*outcome) error
}

// suite holds what the scenarios need to know.
type suite struct {
	Options
	agent agent.Agent
	drill *adapter.Drill // empty without an adapter
}

func (s *suite) scenarios() []*scenario {
	all := slices.Concat(s.prompts(), s.modelHooks())
	if s.agent.ToolHooks() {
		all = slices.Concat(all, s.toolHooks())
	}
	all = slices.Concat(all, s.trouble())
	if s.agent.Adapter() != nil {
		all = slices.Concat(all, s.cleanContext())
	}
	return slices.DeleteFunc(all, func(sc *scenario) bool {
		sc.checks = slices.DeleteFunc(sc.checks, func(c check) bool { return s.Only != nil && !s.Only(c.name) })
		return len(sc.checks) == 0
	})
}

// Run tries the agent. The error is for checks that could not be made at all.
func Run(ctx context.Context, a agent.Agent, o Options) (_ *Report, err error) {
	o.Slow = cmp.Or(o.Slow, time.Second)
	s, report := &suite{o, a, new(adapter.Drill)}, &Report{Agent: a.Name, Version: a.Version}
	if ad := a.Adapter(); ad != nil {
		s.drill, report.Tested = ad.Drill(), ad.Facts().Tested
	}
	dir, err := files.NewScratch()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	scenarios := s.scenarios()
	results := make([][]Check, len(scenarios))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(3)
	for i, sc := range scenarios {
		group.Go(func() error {
			played, err := s.play(running, sc, dir)
			if err == nil {
				results[i] = s.judge(sc, played)
			}
			return err
		})
	}
	if err := cmp.Or(group.Wait(), context.Cause(ctx)); err != nil {
		return nil, err
	}
	report.Checks = slices.Concat(results...)
	report.OK = !slices.ContainsFunc(report.Checks, func(c Check) bool { return c.Status == Failed })
	return report, nil
}

func (s *suite) judge(sc *scenario, o *outcome) (checks []Check) {
	logged := s.Log == nil
	for _, c := range sc.checks {
		result := Check{Name: c.name, Shows: c.shows, Status: Works}
		if err := c.judge(o); err != nil && s.drill.Gaps[c.name] != "" {
			result.Status, result.Detail = Gap, s.drill.Gaps[c.name]
		} else if err != nil {
			result.Status, result.Detail = Failed, text.EscapeLine(fmt.Sprintf("%.300s%s", err, o.ending()))
			if !logged {
				s.Log(c.name + ":\n" + o.String())
				logged = true
			}
		}
		checks = append(checks, result)
	}
	return checks
}

// expect returns an error unless ok.
func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
