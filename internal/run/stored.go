package run

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/harness/harnesscheck"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// The same source gives another module once the compiler, the SDK or the interpreter has changed, as with each upgrade. This file lets a
// resumed run go on with the module that it began with, unless the source itself has changed.

// loadModule sets a harness's module and the digest of its source.
func (p *Plan) loadModule(ctx context.Context, h *harness) error {
	source, err := build.Source(h.path)
	if err != nil {
		return err
	}
	if source != nil {
		h.source = "sha256:" + source.Digest()
	}
	was := p.earlierHarness(h.name)
	if was.Source != "" && was.Source == h.source {
		if h.Harness = p.loadStored(ctx, was); h.Harness != nil {
			return nil
		}
	}
	if h.Harness, err = p.Builder.Load(ctx, h.path); err != nil {
		return err
	}
	switch {
	case h.Digest() == was.Digest && source == nil: // the module is named in place of its source, which a later resume may name again
		h.source, h.Toolchain = was.Source, was.Toolchain
	case h.Digest() != was.Digest && source != nil && was.Source == "" && was.Toolchain != "" && was.Toolchain != h.Toolchain:
		p.presumeUnchanged(ctx, h, was)
	}
	return nil
}

// earlierHarness returns the record of the named harness in the run being resumed, or the zero record.
func (p *Plan) earlierHarness(name string) runfolder.HarnessRecord {
	if p.earlier != nil {
		for _, record := range p.earlier.Harnesses {
			if record.Name == name {
				return record
			}
		}
	}
	return runfolder.HarnessRecord{}
}

// loadStored returns the run's copy of a module. It returns nil if that is missing or damaged, since a build may give it again.
func (p *Plan) loadStored(ctx context.Context, was runfolder.HarnessRecord) *build.Harness {
	stored, err := p.Builder.LoadWith(ctx, host.Config{Name: was.Name}, runfolder.ModuleFile(p.earlier.Dir, was.Digest))
	if err != nil {
		return nil
	}
	if stored.Digest() != was.Digest {
		_ = stored.Close() // never fails
		return nil
	}
	stored.Toolchain = was.Toolchain
	return stored
}

// presumeUnchanged is for a run of release 1.0.0, which did not record the source. It puts the stored module in place of the one just
// built if the two behave alike. Should an edit slip through, the run's results still all come from one module.
func (p *Plan) presumeUnchanged(ctx context.Context, h *harness, was runfolder.HarnessRecord) {
	stored := p.loadStored(ctx, was)
	if stored == nil {
		return
	}
	file := runfolder.ModuleFile(p.earlier.Dir, was.Digest)
	if where := p.findDifference(ctx, was, stored.Module, h.Module); where != "" {
		_ = stored.Close()
		p.note("%s decides otherwise than the module that this run began with, %s. To go on with that one, copy %s to %[1]s.wasm and pass it.",
			h.name, where, file)
		return
	}
	p.note("%s goes on with the module that this run began with, %s, since the toolchain has changed. A new build does the same on "+
		"sample events and in the finished trials. But the run has no record of the source: if you have edited it since, "+
		"these results are not of your edit, so start a new run.", h.name, file)
	_ = h.Close()
	h.Harness, h.source = stored, ""
}

// findDifference says where a new build does not do what the stored module does, or returns "" if that is nowhere to be seen.
func (p *Plan) findDifference(ctx context.Context, was runfolder.HarnessRecord, stored, built *host.Module) (where string) {
	if !slices.EqualFunc(behaviour(ctx, stored), behaviour(ctx, built), bytes.Equal) {
		return "on the sample events of `cavesson check`"
	}
	for r, err := range p.earlier.Results() {
		if err != nil || r.HarnessDigest != was.Digest { // the resume itself reports a damaged result
			continue
		}
		// A trial says nothing if even the stored module no longer repeats it, as after a fault on a limit that has since been raised.
		dir := p.earlier.TrialDir(r.Harness, r.Task, r.Rep)
		if !replay.Repeats(ctx, built, dir) && replay.Repeats(ctx, stored, dir) {
			return "in the trial " + dir
		}
	}
	return ""
}

// behaviour returns, in encoded form, what a module declares and what it does on the sample events of `cavesson check`.
func behaviour(ctx context.Context, m *host.Module) [][]byte {
	manifest := m.Manifest()
	manifest.Revision = 0
	all := [][]byte{manifest.Append(nil)}
	calls, err := harnesscheck.Run(ctx, m)
	for _, call := range calls {
		all = append(all, []byte(call.Asked))
		if call.Decision != nil {
			all = append(all, call.Decision.Append(nil))
		}
	}
	if fault, ok := errors.AsType[*host.Fault](err); ok {
		all = append(all, []byte(fault.Kind))
	}
	return all
}
