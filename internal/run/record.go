package run

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/probe"
)

func recordModel(alias string, m *model.Model) runfolder.ModelRecord {
	return runfolder.ModelRecord{Alias: alias, Name: m.Ref, Scripted: m.Scripted, Digest: m.Digest, Address: m.AddressDigest(), Price: m.Price}
}

// record returns the plan as run.json holds it.
func (p *Plan) record() runfolder.Record {
	r := runfolder.Record{
		Format: runfolder.Format, CreatedAt: time.Now().UTC(), Cavesson: p.local.Cavesson,
		Skipped: p.Skipped, Learning: p.recordLearning(), Grant: append([]abi.Effect{}, p.Grant...), Audited: p.Audited,
		Reps: p.Reps, Seed: p.Seed, Race: p.Race, ShareReplies: p.ShareReplies, MaxCost: p.MaxCost, MaxTrials: p.MaxTrials,
		Engine: cmp.Or(p.Builder.Engine, "wazero"), Metering: host.MeteringVersion,
		PerEpisode:    p.Budget,
		Modes:         p.Sandboxes.Modes.Names(),
		AgentSandbox:  runfolder.RecordSandbox(p.Sandboxes.Agent),
		OracleSandbox: runfolder.RecordSandbox(p.Sandboxes.Oracle),
	}
	for _, c := range p.candidates {
		r.Candidates = append(r.Candidates, c.Candidate)
	}
	for _, a := range p.Agents {
		a.Line = p.secrets.Redact(a.Line)
		r.Agents = append(r.Agents, runfolder.AgentRecord{Agent: a, Identity: p.identityOf(a)})
	}
	for _, m := range p.Models {
		r.Models = append(r.Models, recordModel("", m))
	}
	for _, h := range p.harnesses {
		entry := runfolder.HarnessRecord{Name: h.name, Digest: h.digest}
		if h.Harness != nil {
			entry.Toolchain, entry.Hooks, entry.Effects = h.Toolchain, h.Manifest().Hooks, h.Manifest().Effects
		}
		if h.memory != nil {
			entry.Memory = digest.Bytes([]byte(*h.memory))
		}
		r.Harnesses = append(r.Harnesses, entry)
	}
	for _, alias := range slices.Sorted(maps.Keys(p.Aliases)) {
		r.Aliases = append(r.Aliases, recordModel(alias, p.Aliases[alias]))
	}
	for _, t := range p.tasks {
		entry := runfolder.TaskRecord{Name: t.Name, Digest: t.Digest, RewardFiles: p.rewardFiles[t]}
		if set := p.rootFS[t]; set != nil { // a dry run has none
			entry.Images = set.Images()
		}
		r.Tasks = append(r.Tasks, entry)
	}
	return r
}

// takeFolder makes or reopens the run's folder, and stores the plan in it.
func (p *Plan) takeFolder() (*runfolder.Writer, error) {
	w, err := runfolder.Lock(p.Out)
	if err != nil {
		return nil, err
	}
	// Builds take a while, so another process may have been here since the preflight.
	if err := inOrder(p.checkOut, p.checkResume, func() error { return p.storeIn(w) }); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (p *Plan) storeIn(w *runfolder.Writer) error {
	record := p.record()
	if p.earlier != nil {
		record.CreatedAt, record.Memories = p.earlier.CreatedAt, p.earlier.Memories
	}
	var probed *probe.Report
	if p.needsFence() {
		probed = &p.probe
	}
	modules := map[string][]byte{}
	for _, h := range p.harnesses {
		if h.Harness != nil {
			modules[h.digest] = h.Wasm
		}
	}
	return w.Start(record, probed, modules)
}
