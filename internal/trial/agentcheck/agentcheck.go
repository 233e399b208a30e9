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

// These are the ways in which a check can end.
const (
	Works  Status = "works"
	Failed Status = "failed"
)

// A Check is the result of one check on an agent. Shows says what a pass proves, and Detail what was seen if the check failed.
type Check struct {
	Name   string `json:"name"`
	Shows  string `json:"shows"`
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"`
}

// A Report holds the results of all the checks that apply to an agent.
type Report struct {
	Agent   string `json:"agent"`
	Version string `json:"version,omitempty"`
	// Tested is the version of the agent that cavesson's adapter was written for.
	Tested string  `json:"tested,omitempty"`
	Checks []Check `json:"checks"`
	// OK is false if a check has failed.
	OK bool `json:"ok"`
}

// Options configure [Run].
type Options struct {
	// Backend names the fence's back end.
	Backend string
	// Slow is the delay in the checks that make an agent wait for a provider or a hook. The default is a second.
	Slow time.Duration
	// Only, if set, chooses the checks by name.
	Only func(name string) bool
	// Log, if set, is given a full account of each episode in which a check failed.
	Log func(text string)
}

// A check examines a finished episode. As a test does, verify reports failures through the outcome's expect methods.
type check struct {
	name, shows string
	verify      func(*outcome)
}

// A suite builds and runs the episodes that check one agent.
type suite struct {
	Options
	agent    agent.Agent
	fixtures *adapter.Fixtures // the adapter's sample files and tool calls; empty for an agent without an adapter
}

func (s *suite) scenarios() []*scenario {
	all := slices.Concat(unusualTasks(), s.modelHooks(), []*scenario{s.singleCalls()})
	if s.agent.ToolHooks() {
		all = slices.Concat(all, s.toolHooks())
	}
	all = slices.Concat(all, s.delaysAndFailures())
	if s.agent.Adapter() != nil {
		all = slices.Concat(all, s.cleanContext())
	}
	return slices.DeleteFunc(all, func(sc *scenario) bool {
		sc.checks = slices.DeleteFunc(sc.checks, func(c check) bool { return s.Only != nil && !s.Only(c.name) })
		return len(sc.checks) == 0
	})
}

// Run runs the checks on an agent. It returns an error only if they could not be run at all.
func Run(ctx context.Context, a agent.Agent, o Options) (_ *Report, err error) {
	o.Slow = cmp.Or(o.Slow, time.Second)
	s := &suite{Options: o, agent: a, fixtures: new(adapter.Fixtures)}
	report := &Report{Agent: a.Name, Version: a.Version}
	if ad := a.Adapter(); ad != nil {
		s.fixtures = ad.Fixtures()
		report.Tested = ad.Facts().Tested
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
			if err != nil {
				return err
			}
			results[i] = s.verify(sc, played)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	report.Checks = slices.Concat(results...)
	report.OK = !slices.ContainsFunc(report.Checks, func(c Check) bool { return c.Status == Failed })
	return report, nil
}

func (s *suite) verify(sc *scenario, o *outcome) (checks []Check) {
	log := s.Log
	for _, c := range sc.checks {
		result := Check{Name: c.name, Shows: c.shows, Status: Works}
		if err := o.firstFailure(c.verify); err != nil {
			result.Status = Failed
			result.Detail = text.EscapeLine(fmt.Sprintf("%.300s%s", err, o.ending()))
			if log != nil {
				log(c.name + ":\n" + o.String())
				log = nil // log each episode only once
			}
		}
		checks = append(checks, result)
	}
	return checks
}
