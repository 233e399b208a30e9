package harnesstest

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

const workdir = "/app"

// fileKey returns a path as [Harness.Files] has it.
func fileKey(name string) string {
	if !path.IsAbs(name) {
		name = path.Join(workdir, name)
	}
	return strings.TrimPrefix(path.Clean(name), workdir+"/")
}

func (h *Harness) file(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	if c := call.WriteFile; c != nil {
		if h.Files == nil {
			h.Files = map[string]string{}
		}
		h.Files[fileKey(c.Path)] = c.Content
		if c.Executable {
			h.Executables = append(h.Executables, fileKey(c.Path))
		}
		return new(abi.EffectReply), nil
	}
	name := call.ReadFile.Path
	content, found := h.Files[fileKey(name)]
	switch {
	case !found:
		return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindNotFound, Message: fmt.Sprintf("cannot read %q: no such file", name)}}, nil
	case len(content) > h.module.Limits().MessageBytes:
		return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindTooLong, Message: fmt.Sprintf("cannot read %q: it is too large", name)}}, nil
	}
	return &abi.EffectReply{ReadFile: &abi.ReadFileReply{Content: content}}, nil
}
