package script

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const maxFile = 16 << 20

// These types mirror a script's YAML, and explainYAMLError depends on their names. Lists hold pointers because the decoder drops an
// empty item of any other type, which would shift the later replies to the wrong turn.
type (
	file struct {
		Rules         []*rule `yaml:"rules"`
		ContextWindow int64   `yaml:"context_window"`
	}
	rule struct {
		Task    string   `yaml:"task"`
		System  string   `yaml:"system"`
		Seen    string   `yaml:"seen"`
		Replies []*reply `yaml:"replies"`
	}
	reply struct {
		Text  *string `yaml:"text"`
		Bash  *string `yaml:"bash"`
		Calls []*call `yaml:"calls"`
	}
	call struct {
		Name      string `yaml:"name"`
		Arguments any    `yaml:"arguments"`
		encoded   string
	}
)

// Load reads a script in YAML or JSON.
func Load(path string) (*Script, error) {
	data, err := text.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	s, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Parse reads the text of a script.
func Parse(data []byte) (*Script, error) {
	var f file
	dec := yaml.NewDecoder(bytes.NewReader(asYAML(data)))
	dec.KnownFields(true)
	if err := dec.Decode(&f); err != nil && !errors.Is(err, io.EOF) {
		return nil, explainYAMLError(err)
	}
	if f.Rules == nil {
		return nil, errors.New(`a script needs a list "rules"; write "rules: []" for a model that does nothing`)
	}
	if !errors.Is(dec.Decode(new(yaml.Node)), io.EOF) {
		return nil, errors.New("there is text after the first document; put all rules in one list")
	}
	if f.ContextWindow < 0 {
		return nil, errors.New(`"context_window" is negative; give a number of tokens, or leave it out`)
	}
	for i, r := range f.Rules {
		if err := r.prepare(); err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
	}
	return &Script{Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(data)), Source: data, ContextWindow: f.ContextWindow, rules: f.Rules}, nil
}

func (r *rule) prepare() error {
	if r == nil {
		return errors.New(`it is empty; give it "replies"`)
	}
	for i, reply := range r.Replies {
		if reply == nil || reply.Text == nil && reply.Bash == nil && len(reply.Calls) == 0 {
			return fmt.Errorf(`reply %d is empty; give it "text", "bash" or "calls"`, i+1)
		}
		for _, c := range reply.Calls {
			if err := c.prepare(); err != nil {
				return fmt.Errorf("reply %d: %w", i+1, err)
			}
		}
	}
	return nil
}

func (c *call) prepare() error {
	if c == nil || c.Name == "" {
		return errors.New(`a call needs a "name"`)
	}
	switch arguments := c.Arguments.(type) {
	case nil:
		c.encoded = "{}"
	case string: // a string is sent as it is, so that a script can play broken JSON
		c.encoded = arguments
	default:
		encoded, err := json.Marshal(arguments)
		if err != nil {
			return fmt.Errorf("the arguments of %q cannot be written as JSON: %w", c.Name, err)
		}
		c.encoded = string(encoded)
	}
	return nil
}

var jsonString = text.LazyRegexp(`"(?:[^"\\]|\\.)*"`)

// asYAML rewrites valid JSON so that the YAML parser accepts it: that parser rejects tabs, and escapes such as surrogate pairs.
// Line numbers stay the same. Anything that is not JSON is returned unchanged.
func asYAML(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	return jsonString().ReplaceAllFunc(bytes.ReplaceAll(data, []byte("\t"), []byte(" ")), func(literal []byte) []byte {
		var s string
		_ = json.Unmarshal(literal, &s) // this cannot fail, since the whole document is valid JSON
		return strconv.AppendQuoteToASCII(nil, s)
	})
}

var (
	unknownKey = text.LazyRegexp(`(?s)^(line \d+): field (.*) not found in type script\.(\w+)$`)
	wrongType  = text.LazyRegexp(`(?s)^(line \d+): cannot unmarshal .* into (\[\])?\*?(?:script\.)?(\w+)$`)
)

// explainYAMLError rewords the YAML decoder's first complaint for the script's author, without Go's type names.
func explainYAMLError(err error) error {
	mismatch, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return errors.New(text.EscapeLine(strings.TrimPrefix(err.Error(), "yaml: ")))
	}
	keys := map[string][]string{
		"file": {"rules", "context_window"}, "rule": {"task", "system", "seen", "replies"},
		"reply": {"text", "bash", "calls"}, "call": {"name", "arguments"},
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
	case m[3] == "int64":
		return fmt.Errorf("%s: expected a whole number, such as 200000", m[1])
	case m[3] == "string":
		return fmt.Errorf("%s: expected text; put it in quotes", m[1])
	default:
		return fmt.Errorf("%s: expected a mapping with the keys %s", m[1], strings.Join(keys[m[3]], ", "))
	}
}
