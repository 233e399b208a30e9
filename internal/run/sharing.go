package run

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// This file says which trials may share episodes, and keeps the folder in which they do.

func (p *Plan) branchesDir() string { return filepath.Join(p.topFolder(), runfolder.BranchesDir) }

// peers returns the candidates that could share episodes with c's, which include itself.
func (p *Plan) peers(c cell) (peers []int) {
	own := p.candidates[c.Candidate]
	for i, other := range p.candidates {
		if other.Agent == own.Agent && other.Model == own.Model {
			peers = append(peers, i)
		}
	}
	return peers
}

// shares reports whether a trial takes part in sharing. One that is alone in its run has nobody to record for.
func (p *Plan) shares(c cell) bool { return p.ShareReplies && (p.Pool != nil || len(p.peers(c)) > 1) }

// digestSettings digests all the settings that can alter an episode or its grading, beside its task, its agent and its model.
func (r *Run) digestSettings() error {
	p := r.plan
	if !p.ShareReplies {
		return nil
	}
	private, err := branch.SecretsDigest(slices.Concat(privateValues("agent", p.Sandboxes.Agent.Env), privateValues("oracle", p.Sandboxes.Oracle.Env)))
	if err != nil {
		return err
	}
	s := p.record()
	encoded, err := json.Marshal([]any{
		s.Cavesson, s.Aliases, s.Grant, s.Seed, s.Engine, s.Modes, s.PerEpisode, s.TimeoutMultiplier, s.AgentSandbox, s.OracleSandbox, private,
	})
	r.settings = digest.Bytes(encoded)
	return err
}

// privateValues returns an entry for each variable of one side's fences that [sandbox.Env.Digest] leaves out.
func privateValues(side string, env sandbox.Env) (entries []string) {
	for name, value := range env.Values {
		if slices.Contains(env.Private, name) || slices.Contains(env.Secrets, value) {
			entries = append(entries, digest.Of(side, name, value))
		}
	}
	return entries
}

// storeOf returns the store of the episodes that a trial may share.
func (r *Run) storeOf(c cell) branch.Store {
	p := r.plan
	who, t := p.candidates[c.Candidate], p.tasks[c.Task]
	encoded, _ := json.Marshal([]any{
		r.settings, strconv.Itoa(c.Rep), t.Name, t.Digest, p.rootFS[t].Images(), p.rewardFiles[t],
		p.identityOf(who.agent), who.Agent, p.agentDigests[who.Agent], recordModel("", who.model),
	})
	return branch.Store{Dir: filepath.Join(p.branchesDir(), strings.TrimPrefix(digest.Bytes(encoded), "sha256:"))}
}

// sharingOf returns what connects a trial to its peers, or nil if it shares nothing.
func (r *Run) sharingOf(c cell, placed func(), idle func(wait func()) bool) *trial.Sharing {
	p := r.plan
	if !p.shares(c) {
		return nil
	}
	dir := r.folder.TrialDir(p.candidates[c.Candidate].Label, p.tasks[c.Task].Name, c.Rep)
	name, _ := filepath.Rel(p.topFolder(), dir) // the one is made from the other
	return &trial.Sharing{Store: r.storeOf(c), Name: name, Placed: placed, Idle: idle, WithModule: r.withModule}
}

// keepModules stores the harnesses' modules where the pool's other runs find them, for [Run.withModule].
func (r *Run) keepModules() error {
	p := r.plan
	if !p.ShareReplies || p.Pool == nil {
		return nil
	}
	for _, h := range p.harnesses {
		path := runfolder.ModuleFile(p.branchesDir(), h.digest)
		if h.Harness == nil || files.Exists(path) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := files.Save(path, h.Wasm); err != nil {
			return err
		}
	}
	return nil
}

// withModule is [trial.Sharing.WithModule].
func (r *Run) withModule(ctx context.Context, digest string, use func(*host.Module) error) error {
	p := r.plan
	if digest == runfolder.Bare {
		return use(nil)
	}
	for _, h := range p.harnesses {
		if h.digest == digest {
			return use(h.Module)
		}
	}
	h, err := p.Builder.LoadWith(ctx, host.Config{Name: "the source's harness"}, runfolder.ModuleFile(p.branchesDir(), digest))
	if err != nil {
		return err
	}
	return errors.Join(use(h.Module), h.Close())
}

// peersAreDone reports whether a trial and all that could share with it have their rewards.
func (r *Run) peersAreDone(c cell) bool {
	return !slices.ContainsFunc(r.plan.peers(c), func(peer int) bool {
		_, has := r.rewards[cell{Candidate: peer, Task: c.Task, Rep: c.Rep}]
		return !has
	})
}

// dropStore removes a trial's store, which no other trial of this run needs. A pool keeps its stores for the runs to come.
func (r *Run) dropStore(c cell) {
	if r.plan.Pool == nil && r.plan.shares(c) {
		_ = files.RemoveAll(r.storeOf(c).Dir) // dropStores tries again
	}
}

// dropStores removes all the stores of a run that has no trial left to try.
func (r *Run) dropStores() error {
	s := r.summary
	isComplete := s.Errors() == 0 && (s.Left == 0 || s.Race != nil && s.Race.Over)
	if r.plan.Pool != nil || !isComplete {
		return nil
	}
	return files.RemoveAll(r.plan.branchesDir())
}
