// Package trace writes and reads trace.jsonl, which records every event that a harness was sent and every answer that it
// gave, in order. The host writes the trace, so a harness cannot leave anything out.
package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/version"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// File is the name of the trace file in a trial's folder.
const File = "trace.jsonl"

// Format is the version of the trace's file format.
const Format = 1

// The types of record. A hook's call is an event, then each effect's call and reply, then a decision or a fault. An
// event stands alone if the harness does not have its hook.
const (
	TypeHeader      = "header"
	TypeEvent       = "event"
	TypeEffectCall  = "effect_call"
	TypeEffectReply = "effect_reply"
	TypeDecision    = "decision"
	TypeFault       = "fault"
	TypePrompt      = "prompt"
	TypeAside       = "aside"
	TypeSubAgent    = "sub_agent"
	TypeEnd         = "end"
)

// A Record is one line of a trace. Type says which of the pointer fields is set.
type Record struct {
	Type        string           `json:"type"`
	Header      *Header          `json:"header,omitempty"`
	Event       *abi.Event       `json:"event,omitempty"`
	EffectCall  *abi.EffectCall  `json:"effect_call,omitempty"`
	EffectReply *abi.EffectReply `json:"effect_reply,omitempty"`
	Decision    *abi.Decision    `json:"decision,omitempty"`
	Fault       *host.Fault      `json:"fault,omitempty"`
	Prompt      *Prompt          `json:"prompt,omitempty"`
	Aside       *Aside           `json:"aside,omitempty"`
	End         *End             `json:"end,omitempty"`
	// SubAgent is a record of a sub-agent that the harness is running. See [InSubAgent].
	SubAgent *Record `json:"sub_agent,omitempty"`

	// HookUS is how many microseconds of the episode's clock the hook's own code took, without its effects.
	HookUS int64 `json:"hook_us,omitempty"`
	// Fuel and Log are the fuel that a hook used and the text that it printed. They accompany a decision or a fault.
	Fuel int64  `json:"fuel,omitempty"`
	Log  string `json:"log,omitempty"`
	// Usage is what the episode has used so far, as if it had run alone. An event, an effect's reply, a sub-agent's record
	// or the end has it if it has changed.
	Usage *budget.Usage `json:"usage,omitempty"`
	// Exact is the ABI message in its binary encoding. It is present only if the message holds text that is not UTF-8,
	// which JSON cannot represent. A file's content is then only here.
	Exact []byte `json:"exact,omitempty"`
}

// A Header is a trace's first record.
type Header struct {
	Format   int    `json:"format"`
	ABI      string `json:"abi"`
	Revision int    `json:"revision"`
	Metering int    `json:"metering"`
	// Harness, HarnessDigest, Manifest and Limits describe the harness. They are empty for an episode without one.
	Harness       string        `json:"harness,omitempty"`
	HarnessDigest string        `json:"harness_digest,omitempty"`
	Manifest      *abi.Manifest `json:"manifest,omitempty"`
	Limits        *host.Limits  `json:"limits,omitempty"`
}

// NewHeader returns the header of an episode under the harness m, which is nil for the bare agent.
func NewHeader(m *host.Module) *Header {
	h := &Header{Format: Format, ABI: abi.Module, Revision: abi.Revision, Metering: host.MeteringVersion}
	if m != nil {
		h.Harness, h.HarnessDigest, h.Manifest, h.Limits = m.Name(), m.Digest(), m.Manifest(), new(m.Limits())
	}
	return h
}

// A Prompt records a conversation's system prompt, which is not part of any hook's event.
type Prompt struct {
	Conversation string `json:"conversation"`
	// System is the prompt as the agent wrote it.
	System string `json:"system"`
	// Edited is what the model was sent, if the harness changed it.
	Edited *string `json:"edited,omitempty"`
}

// An Aside records a model call that fires no hook: a sub-agent's, or one outside any conversation, such as for a summary.
type Aside struct {
	// Conversation names the sub-agent's conversation. It is empty for a call outside any conversation, such as for a summary.
	Conversation string      `json:"conversation,omitempty"`
	Reply        abi.Message `json:"reply"`
	InputTokens  int64       `json:"input_tokens"`
	OutputTokens int64       `json:"output_tokens"`
}

// An End is a trace's last record.
type End struct {
	// By says what ended the episode.
	By        string `json:"by"`
	Reason    string `json:"reason,omitempty"`
	FinalText string `json:"final_text,omitempty"`
}

// These values of [End.By] matter to a trace's readers. The package episode has them all.
const (
	ByTime  = "time"
	ByFault = "fault"
	ByError = "error"
)

type message interface {
	Append([]byte) []byte
	Decode([]byte) error
}

// message returns the ABI message that r holds, if any.
func (r *Record) message() message {
	switch {
	case r.Event != nil:
		return r.Event
	case r.EffectCall != nil:
		return r.EffectCall
	case r.EffectReply != nil:
		return r.EffectReply
	case r.Decision != nil:
		return r.Decision
	case r.SubAgent != nil:
		return r.SubAgent.message()
	}
	return nil
}

// A Writer appends records to a file, each with one write. It is not safe for concurrent use.
type Writer struct {
	// Usage, if set, returns what the episode has used so far, for [Record.Usage].
	Usage func() budget.Usage
	// Wrote, if set, is told each record and the length of its line. Write returns its error, and the trace can still be added to.
	Wrote func(r *Record, lineBytes int) error

	used budget.Usage // as last written
	file *os.File
	line bytes.Buffer
	err  error
}

// Create starts a new trace. It fails if the file exists.
func Create(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	return &Writer{file: file}, err
}

// Write adds a record. After a failure it writes no more, so a trace never has a gap.
func (w *Writer) Write(r Record) error {
	if w.err != nil {
		return w.err
	}
	if w.Usage != nil && (r.Event != nil || r.EffectReply != nil || r.SubAgent != nil || r.End != nil) {
		now := w.Usage()
		now.SharedCalls = 0 // so that the record holds for any trial that it is copied to
		if now != w.used {
			w.used, r.Usage = now, &now
		}
	}
	if err := w.write(&r); err != nil {
		w.err = fmt.Errorf("writing the trace: %w", err)
		return w.err
	}
	if w.Wrote != nil {
		return w.Wrote(&r, w.line.Len())
	}
	return nil
}

func (w *Writer) write(r *Record) error {
	w.line.Reset()
	e := json.NewEncoder(&w.line)
	e.SetEscapeHTML(false) // so that people can grep for `>` and `&&`
	if err := e.Encode(r); err != nil {
		return err
	}
	// encoding/json writes \ufffd for a byte that is not UTF-8. Encode such a record again, with the original bytes in Exact.
	if m := r.message(); m != nil && r.Exact == nil && bytes.Contains(w.line.Bytes(), []byte(`\ufffd`)) {
		r.Exact = m.Append([]byte{})
		return w.write(withoutFileContent(*r))
	}
	_, err := w.file.Write(w.line.Bytes())
	return err
}

// withoutFileContent returns r, which has [Record.Exact], without the readable copy of a file that was read or written. A binary file
// would take four times its size there, and nobody could read it.
func withoutFileContent(r Record) *Record {
	switch {
	case r.SubAgent != nil:
		r.SubAgent = withoutFileContent(*r.SubAgent)
	case r.EffectReply != nil && r.EffectReply.ReadFile != nil:
		r.EffectReply = &abi.EffectReply{ReadFile: &abi.ReadFileReply{}}
	case r.EffectCall != nil && r.EffectCall.WriteFile != nil:
		call := *r.EffectCall.WriteFile
		call.Content = ""
		r.EffectCall = &abi.EffectCall{WriteFile: &call}
	}
	return &r
}

// Close closes the file. It also returns the first error of any write.
func (w *Writer) Close() error { return errors.Join(w.err, w.file.Close()) }

// maxLine is the longest line of a trace that is read. It fits the largest message, fully escaped, plus [Record.Exact].
const maxLine = 512 << 20

// A Reader reads a trace one record at a time.
type Reader struct {
	Header *Header
	lines  *bufio.Scanner
	line   int
}

// NewReader reads a trace's header, and returns a reader for the remaining records. It refuses a newer format.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{lines: bufio.NewScanner(from)}
	r.lines.Buffer(nil, maxLine)
	first, err := r.Next()
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case err != nil || first.Header == nil:
		return nil, errors.New("this is not a trace: it does not start with a header")
	case first.Header.Format > Format:
		return nil, version.NewerFormat("the trace", first.Header.Format, Format)
	}
	r.Header = first.Header
	return r, nil
}

// Line returns the line number of the last record that was read.
func (r *Reader) Line() int { return r.line }

// Next returns the next record, or io.EOF. It restores text that is not UTF-8 from [Record.Exact].
func (r *Reader) Next() (*Record, error) {
	for r.lines.Scan() {
		r.line++
		line := bytes.TrimSpace(r.lines.Bytes())
		if len(line) == 0 {
			continue
		}
		record := new(Record)
		err := json.Unmarshal(line, record)
		if m := record.message(); err == nil && m != nil && record.Exact != nil {
			err = m.Decode(record.Exact)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d of the trace is damaged: %w", r.line, err)
		}
		return record, nil
	}
	if err := r.lines.Err(); err != nil {
		return nil, fmt.Errorf("after line %d of the trace: %w", r.line, err)
	}
	return nil, io.EOF
}
