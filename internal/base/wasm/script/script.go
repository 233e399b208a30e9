// Package script is the format of a harness that is source code for an interpreter, which is itself a module.
//
// The whole form is the interpreter's bytes, followed by one custom section that holds the source. It is a module that needs
// nothing else, and its digest is the harness's identity. The short form names the interpreter by its digest instead, so that many
// harnesses can be stored and sent with one copy of it.
package script

import (
	"bytes"
	"encoding/binary"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

// The names of the custom sections.
const (
	interpreterSection = "cavesson.interpreter"
	sourceSection      = "cavesson.source"
)

// An interpreter has the exports of a harness, and these.
const (
	// ExportLoad is cavesson_load(len). The source is pending. It runs once, before the manifest is asked for.
	ExportLoad = "cavesson_load"
	// ExportLocate is cavesson_locate(). The host calls it after it has stopped a call, and it prints that call's stack to the log.
	ExportLocate = "cavesson_locate"
)

// When the source fails, an interpreter writes a text as its answer, and exits with one of these statuses.
const (
	// ExitRaised comes with the fault's cause: "raised KeyError at harness.py:3: ...".
	ExitRaised = 1
	// ExitOutOfMemory comes with the place alone: " at harness.py:3".
	ExitOutOfMemory = 2
	// ExitTooDeep is as ExitRaised, for recursion that went too deep.
	ExitTooDeep = 3
)

// A Script is a harness's source, and the interpreter that runs it.
type Script struct {
	// InterpreterDigest is "sha256:" and the hash of the interpreter's bytes.
	InterpreterDigest string
	// Interpreter is those bytes. It is nil if the script was read from its short form.
	Interpreter []byte
	// Source is whatever the interpreter takes for source code.
	Source []byte
}

// Short returns the short form.
func (s Script) Short() []byte {
	head := append([]byte(wasm.Header), customSection(interpreterSection, []byte(s.InterpreterDigest))...)
	return append(head, s.Tail()...)
}

// Tail returns the bytes that follow the interpreter's in the whole form.
func (s Script) Tail() []byte { return customSection(sourceSection, s.Source) }

func customSection(name string, content []byte) []byte {
	return new(wasm.Writer).Raw(wasm.SectionCustom).Sized(new(wasm.Writer).Sized([]byte(name)).Raw(content...).Bytes).Bytes
}

// Parse reads either form. It reports false for any other bytes, such as an ordinary module. The script shares module's memory.
func Parse(module []byte) (s Script, ok bool) {
	rest, ok := bytes.CutPrefix(module, []byte(wasm.Header))
	var first, last []byte
	for ok && len(rest) > 0 {
		_, after, whole := cutSized(rest[1:])
		last, rest, ok = rest[:len(rest)-len(after)], after, whole
		if first == nil {
			first = last
		}
	}
	if !ok {
		return Script{}, false
	}
	if s.Source, ok = contentOf(last, sourceSection); !ok {
		return Script{}, false
	}
	if name, short := contentOf(first, interpreterSection); short && len(wasm.Header)+len(first)+len(last) == len(module) {
		s.InterpreterDigest = string(name)
		return s, digest.Valid(s.InterpreterDigest)
	}
	s.Interpreter = module[:len(module)-len(last)]
	s.InterpreterDigest = digest.Bytes(s.Interpreter)
	return s, true
}

// contentOf returns what a section holds, if it is a custom section with this name. It must be encoded as [customSection] would,
// so that a script has one digest in both forms.
func contentOf(section []byte, name string) (content []byte, ok bool) {
	if len(section) == 0 || section[0] != wasm.SectionCustom {
		return nil, false
	}
	body, _, _ := cutSized(section[1:])
	found, content, ok := cutSized(body)
	return content, ok && string(found) == name && len(customSection(name, content)) == len(section)
}

// cutSized splits off the bytes that follow their length at the start of b.
func cutSized(b []byte) (sized, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n : n+int(size)], b[n+int(size):], true
}
