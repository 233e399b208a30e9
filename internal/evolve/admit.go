package evolve

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/harnesscheck"
	"github.com/cavesson-dev/cavesson/internal/run"
)

// FlagTaskText marks a candidate whose source quotes a training task.
const FlagTaskText = "task_text"

// try builds a source, and fires its hooks on sample events. If the source is to blame, the error is a [*host.Fault].
func (e *Evolution) try(ctx context.Context, source files.Tree) (wasm []byte, digest string, err error) {
	if _, rust := source["src/lib.rs"]; rust != (e.seed["src/lib.rs"] != nil) { // only the seed's toolchain is known to be here
		return nil, "", &host.Fault{Harness: "harness", Kind: host.FaultRefused, Cause: "it is in another language than the seed; keep to that one"}
	}
	dir, err := e.scratch.Make()
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = files.RemoveAll(dir) }() // what stays is removed with the whole scratch folder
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
	_, err = harnesscheck.Run(ctx, h.Module)
	return h.Wasm, h.Digest(), err
}

// admit stores a candidate's source and module, and either settles it or sends it to its race.
func (e *Evolution) admit(ctx context.Context, c *evolution.Candidate, source files.Tree) error {
	if err := replaceDir(e.sourceDir(c.Number), e.sourceDir(c.Number)+".part", source.Write); err != nil {
		return err
	}
	wasm, digest, err := e.try(ctx, source)
	if errors.As(err, new(*host.Fault)) && ctx.Err() == nil {
		return e.settle(c, evolution.Refused, err.Error())
	} else if err != nil {
		return fmt.Errorf("%s: %w; --resume tries again, and proposes anew if you remove %s", c.Label(), err, e.path("candidates", c.Label()))
	} else if err := files.Save(e.moduleFile(c.Number), wasm); err != nil {
		return err
	}
	twin := -1
	err = e.update(func(s *evolution.State) {
		if twin = slices.IndexFunc(s.Candidates, func(other *evolution.Candidate) bool { return other.Digest == digest }); twin < 0 {
			c.Status, c.Digest, c.Rival = evolution.Racing, digest, s.Incumbent
		}
		c.Flags = nil
		if e.phrases.in(source) {
			c.Flags = []string{FlagTaskText}
		}
	})
	if err != nil || twin < 0 {
		return err
	}
	if err := e.settle(c, evolution.Duplicate, "it is the same module as "+evolution.Label(twin)); err != nil {
		return err
	}
	return os.Remove(e.moduleFile(c.Number))
}

// phraseWords in a row seldom match by chance.
const phraseWords = 8

// phrases are the runs of words in the tasks' instructions, whatever their case and punctuation.
type phrases map[string]bool

func (p phrases) add(text string) {
	for phrase := range phrasesOf(text) {
		p[phrase] = true
	}
}

func (p phrases) in(source files.Tree) bool {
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
