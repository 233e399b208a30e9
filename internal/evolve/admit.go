package evolve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/merge"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/harness/harnesscheck"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/run"
)

// FlagTaskText marks a candidate whose source quotes a training task.
const FlagTaskText = "task_text"

// admit stores and builds a candidate's source, and sets its status to Racing, or else to Refused or Duplicate.
func (e *Evolution) admit(ctx context.Context, c *evolution.Candidate, source files.Tree) error {
	if err := e.storeSource(c.Number, source); err != nil {
		return err
	}
	wasm, digest, err := e.buildAndCheck(ctx, source)
	if errors.As(err, new(*host.Fault)) && ctx.Err() == nil {
		return e.settle(c, evolution.Refused, err.Error())
	} else if err != nil {
		return fmt.Errorf("%s: %w; --resume tries again, and proposes anew if you remove %s", c.Label(), err, e.path("candidates", c.Label()))
	}
	if err := files.Save(e.moduleFile(c.Number), wasm); err != nil {
		return err
	}
	var duplicateOf int
	err = e.update(func(s *evolution.State) {
		duplicateOf = slices.IndexFunc(s.Candidates, func(other *evolution.Candidate) bool {
			return other.Digest == digest || other.Digest != "" && e.hasProgram(other, source)
		})
		if duplicateOf < 0 {
			c.Status, c.Digest = evolution.Racing, digest
		}
		c.Flags = e.flagsOf(source)
	})
	if err != nil || duplicateOf < 0 {
		return err
	}
	if err := e.settle(c, evolution.Duplicate, "it is the same module as "+evolution.Label(duplicateOf)); err != nil {
		return err
	}
	return os.Remove(e.moduleFile(c.Number))
}

func (e *Evolution) storeSource(number int, source files.Tree) error {
	return replaceDir(e.sourceDir(number), e.sourceDir(number)+".part", source.Write)
}

func (e *Evolution) flagsOf(source files.Tree) []string {
	if e.taskPhrases.quotedIn(source) {
		return []string{FlagTaskText}
	}
	return nil
}

// hasSource reports whether c was built from this very source. Its module differs all the same if that was before an upgrade.
func (e *Evolution) hasSource(c *evolution.Candidate, source files.Tree) bool {
	stored, err := build.Source(e.sourceDir(c.Number))
	return err == nil && maps.EqualFunc(stored, source, bytes.Equal)
}

// hasProgram is hasSource but for Python's comments and blank lines, which are part of a module and change nothing that it does.
func (e *Evolution) hasProgram(c *evolution.Candidate, source files.Tree) bool {
	stored, err := build.Source(e.sourceDir(c.Number))
	return err == nil && merge.SameProgram(stored, source)
}

// buildAndCheck builds a harness, and fires its hooks on sample events. If the source is to blame, the error is a [*host.Fault].
func (e *Evolution) buildAndCheck(ctx context.Context, source files.Tree) (wasm []byte, digest string, err error) {
	if language.OfFolder(source) != language.OfFolder(e.seedSource) { // Only the first harness's toolchain is surely installed.
		const cause = "it is in another language than the seed; keep to that one"
		return nil, "", &host.Fault{Harness: "harness", Kind: host.FaultRefused, Cause: cause}
	}
	dir, err := e.scratch.Make()
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = files.RemoveAll(dir) }() // If this fails, Close removes the whole scratch folder.
	path := filepath.Join(dir, "harness")
	if err := os.Mkdir(path, 0o755); err != nil {
		return nil, "", err
	}
	if err := source.Write(path); err != nil {
		return nil, "", err
	}
	h, err := e.Builder.Load(ctx, path)
	if err != nil {
		return nil, "", err
	}
	defer h.Close()
	if refusal, ok := errors.AsType[run.Refusal](e.CheckPermissions(h.Name(), h.Manifest(), false)); ok {
		return nil, "", &host.Fault{Harness: h.Name(), Kind: host.FaultRefused, Cause: refusal.ForAuthor}
	}
	if _, err := harnesscheck.Run(ctx, h.Module); err != nil {
		return nil, "", err
	}
	return h.Wasm, h.Digest(), h.SaveInterpreter(e.Out)
}

// phraseWords is how many words in a row a candidate must share with a task to count as quoting it. So many seldom match by chance.
const phraseWords = 8

// A phraseSet holds every run of phraseWords words in some texts, in lower case and without punctuation.
type phraseSet map[string]bool

func (p phraseSet) add(text string) {
	for phrase := range phrasesOf(text) {
		p[phrase] = true
	}
}

// quotedIn reports whether any file holds one of the phrases. The escapes \n and \t in source code count as spaces.
func (p phraseSet) quotedIn(source files.Tree) bool {
	for _, data := range source {
		for phrase := range phrasesOf(strings.NewReplacer(`\n`, " ", `\t`, " ").Replace(string(data))) {
			if p[phrase] {
				return true
			}
		}
	}
	return false
}

func phrasesOf(text string) iter.Seq[string] {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return func(yield func(string) bool) {
		for end := phraseWords; end <= len(words); end++ {
			if !yield(strings.Join(words[end-phraseWords:end], " ")) {
				return
			}
		}
	}
}
