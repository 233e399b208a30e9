package script

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

var (
	unknownKey = text.LazyRegexp(`(?s)^(line \d+): field (.*) not found in type script\.(\w+)$`)
	wrongType  = text.LazyRegexp(`(?s)^(line \d+): cannot unmarshal .* into (\[\])?\*?(?:script\.)?(\w+)$`)
	keys       = map[string][]string{
		"file": {"rules"}, "rule": {"task", "system", "seen", "replies"},
		"reply": {"text", "bash", "calls"}, "call": {"name", "arguments"},
	}
)

// explain words the decoder's first complaint without Go's type names.
func explain(err error) error {
	var mismatch *yaml.TypeError
	if !errors.As(err, &mismatch) {
		return errors.New(text.EscapeLine(strings.TrimPrefix(err.Error(), "yaml: ")))
	}
	first := mismatch.Errors[0]
	if m := unknownKey().FindStringSubmatch(first); m != nil {
		if near := text.Nearest(m[2], keys[m[3]]); near != "" {
			return fmt.Errorf("%s: unknown key %q; did you mean %q?", m[1], m[2], near)
		}
		return fmt.Errorf("%s: unknown key %q; the keys here are %s", m[1], m[2], strings.Join(keys[m[3]], ", "))
	}
	switch m := wrongType().FindStringSubmatch(first); {
	case m == nil:
		return errors.New(text.EscapeLine(first))
	case m[2] != "":
		return fmt.Errorf("%s: expected a list", m[1])
	case m[3] == "string":
		return fmt.Errorf("%s: expected text; put it in quotes", m[1])
	default:
		return fmt.Errorf("%s: expected a mapping with the keys %s", m[1], strings.Join(keys[m[3]], ", "))
	}
}
