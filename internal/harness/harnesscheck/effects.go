package harnesscheck

import (
	"context"
	"path"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const (
	// maxModelCalls is the samples' budget. It ends a loop of side calls that waits for an answer that the samples never give.
	maxModelCalls = 100
	// maxWrittenBytes bounds the files that are remembered. A later one is read back as the sample file.
	maxWrittenBytes = 64 << 20
)

func (p *player) granted() host.Effects {
	granted := host.Effects{}
	for _, effect := range p.manifest.Effects {
		granted[effect] = func(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) { return p.answer(call), nil }
	}
	return granted
}

// answer gives a canned reply to a harness's request (an effect), or the error that a real run gives where it is not allowed.
func (p *player) answer(call *abi.EffectCall) *abi.EffectReply {
	p.effects = append(p.effects, call.Effect())
	p.asked = digest.Of(p.asked, string(call.Append(nil)))
	if !p.allows(call) {
		return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindInvalid, Message: "this effect does not work here"}}
	}
	if call.Model != nil || call.Agent != nil {
		p.modelCalls++
		if p.modelCalls > maxModelCalls {
			return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindBudget, Message: "the episode has made all its model calls"}}
		}
	}
	switch {
	case call.Exec != nil:
		return &abi.EffectReply{Exec: sampleOutput()}
	case call.Model != nil:
		return &abi.EffectReply{Model: &abi.ModelReply{Text: "A sample answer.", Finish: abi.FinishDone, InputTokens: 100, OutputTokens: 10}}
	case call.ReadFile != nil:
		return p.readFile(call.ReadFile)
	case call.WriteFile != nil:
		p.writeFile(call.WriteFile)
		return new(abi.EffectReply)
	case call.Agent != nil:
		p.ranSubAgent = true
		return &abi.EffectReply{Agent: &abi.AgentReply{Text: "A sample report.", EndedBy: "agent", ModelCalls: 2}}
	}
	return p.attempt(call.Attempt)
}

func (p *player) allows(call *abi.EffectCall) bool {
	switch {
	case p.learning:
		return call.Model != nil
	case call.Attempt != nil:
		return !p.inAttempt && !p.inSubAgent && len(p.attempts) < budget.MaxAttempts
	case call.Agent != nil:
		return !p.inSubAgent
	}
	return true
}

func sampleOutput() *abi.ExecReply { return &abi.ExecReply{Output: "A sample output.\n"} }

func absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(workdir, name)
}

// readFile returns what the harness wrote to a file, since it may well parse that, and otherwise a sample.
func (p *player) readFile(c *abi.ReadFileCall) *abi.EffectReply {
	content, written := p.files[absolute(c.Path)]
	if !written {
		content = "A sample file.\n"
	}
	return &abi.EffectReply{ReadFile: &abi.ReadFileReply{Content: content}}
}

func (p *player) writeFile(c *abi.WriteFileCall) {
	p.writtenBytes += len(c.Path) + len(c.Content)
	if p.writtenBytes <= maxWrittenBytes {
		p.files[absolute(c.Path)] = c.Content
	}
}

func (p *player) attempt(c *abi.AttemptCall) *abi.EffectReply {
	p.attempts = append(p.attempts, c)
	reply := &abi.AttemptReply{
		Number: uint32(len(p.attempts)), FinalText: final, EndedBy: "agent", ModelCalls: 2,
		Files: []abi.File{{Path: "notes.txt", Size: 10, Content: "A sample.\n"}},
	}
	if c.Check != nil {
		reply.Check = sampleOutput()
	}
	return &abi.EffectReply{Attempt: reply}
}
