// Package trial joins an episode and its grading into a result. The two share only a stored change set, so they can
// run on different machines.
package trial

import (
	"context"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/budget"
	"github.com/cavesson-dev/cavesson/internal/episode"
	"github.com/cavesson-dev/cavesson/internal/oracle"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/workspace"
)

// ResultFile is a result's name in a trial's folder.
const ResultFile = "result.json"

// Status says whether a trial counts, and how.
type Status string

// The statuses.
const (
	Graded       Status = "graded"        // the reward is the oracle's
	HarnessFault Status = "harness_fault" // the reward is 0, and it counts
	Error        Status = "error"         // our side failed, and there is no reward
)

// A Result is the record of one trial.
type Result struct {
	Harness       string `json:"harness"`
	HarnessDigest string `json:"harness_digest"`
	Agent         string `json:"agent"`
	Model         string `json:"model"`
	// Scripted is true if the model's replies came from a script. Such a reward ranks nothing.
	Scripted   bool   `json:"scripted"`
	Task       string `json:"task"`
	TaskDigest string `json:"task_digest"`
	Rep        int    `json:"rep"`
	// Seed is a string because JSON's readers often lose a 64-bit number.
	Seed uint64 `json:"seed,string"`

	Status Status   `json:"status"`
	Reward *float64 `json:"reward"`
	// Reason is empty if the agent finished and the oracle gave a reward.
	Reason    string       `json:"reason"`
	EndedBy   string       `json:"ended_by"`
	AgentExit *int         `json:"agent_exit,omitempty"`
	Fault     *host.Fault  `json:"fault,omitempty"`
	Usage     budget.Usage `json:"usage"`

	StartedAt time.Time `json:"started_at"`
	EpisodeMS int64     `json:"episode_ms"`
	GradingMS int64     `json:"grading_ms"`
}

// Play runs the episode into dir and records how it went. Unless that settles the result, Grade comes next.
func (r *Result) Play(ctx context.Context, c episode.Config, dir string) {
	r.StartedAt = time.Now().UTC()
	o, err := episode.Run(ctx, c, dir)
	r.EndedBy, r.Reason, r.AgentExit, r.Usage, r.EpisodeMS = o.EndedBy, o.Reason, o.AgentExit, o.Usage, o.ElapsedMS
	switch {
	case err != nil:
		r.EndedBy, r.Reason = episode.ByError, ""
		r.fail(err)
	case o.Fault != nil:
		r.Status, r.Reward, r.Fault = HarnessFault, new(0.0), o.Fault
	case o.TooLarge != "":
		r.Status, r.Reward = Graded, new(0.0)
		r.addReason(o.TooLarge)
	}
}

// Settled reports whether the result needs no grading.
func (r *Result) Settled() bool { return r.Status != "" }

// Grade grades the change set stored in dir. The tests' output goes to oracleDir, since it can give answers away.
func (r *Result) Grade(ctx context.Context, g *oracle.Grader, t *task.Task, dir, oracleDir string) {
	started := time.Now()
	defer func() { r.GradingMS = time.Since(started).Milliseconds() }()
	changes, err := workspace.Load(dir)
	if err != nil {
		r.fail(err)
		return
	}
	verdict, err := g.Grade(ctx, t, changes, oracleDir)
	if err != nil {
		r.fail(err)
		return
	}
	r.Status, r.Reward = Graded, &verdict.Reward
	r.addReason(verdict.Reason)
}

func (r *Result) fail(err error) {
	r.Status, r.Reward = Error, nil
	r.addReason(err.Error())
}

func (r *Result) addReason(reason string) {
	r.Reason = strings.Trim(r.Reason+"; "+reason, "; ")
}
