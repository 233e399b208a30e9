package harnesscheck

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

func withProperty(property string) string {
	return `{"type":"object","required":["x"],"properties":{"extra":{"type":"boolean"},"x":` + property + `},"$defs":{"tree":{"type":"object",` +
		`"required":["left","more"],"properties":{"left":{"anyOf":[{"$ref":"#/$defs/tree"},{"type":"null"}]},"more":{"type":"array","items":{"$ref":"#/$defs/tree"}}}}}}`
}

func TestSampleArgumentsFitTheirSchema(t *testing.T) {
	for _, property := range []string{
		`{}`, `{"type":"string","minLength":9}`, `{"type":"string","maxLength":2}`, `{"enum":["b",2]}`, `{"const":[1]}`,
		`{"type":"string","pattern":"^[A-Z]{2}-\\d+(\\.py|\\.go)?[^/]$"}`, `{"type":["null","integer"],"minimum":2.5}`,
		`{"type":"integer","maximum":-3}`, `{"type":"integer","exclusiveMinimum":1,"exclusiveMaximum":3}`,
		`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`, `{"anyOf":[{"type":"null"},{"type":"boolean"}]}`,
		`{"type":"array","minItems":3,"items":{"type":"object","required":["k"],"properties":{"k":{"type":"number"}}}}`,
		`{"type":"array","prefixItems":[{"type":"string"},{"type":"integer"}],"maxItems":2}`, `{"$ref":"#/$defs/tree"}`,
	} {
		var s jsonschema.Schema
		if err := json.Unmarshal([]byte(withProperty(property)), &s); err != nil {
			t.Fatal(err)
		}
		checker, err := s.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, optional := range []bool{false, true} {
			text := fittingArguments(withProperty(property), optional)
			var arguments map[string]any
			if err := json.Unmarshal([]byte(text), &arguments); err != nil {
				t.Fatal(err)
			}
			if err := checker.Validate(arguments); err != nil || (arguments["extra"] != nil) != optional {
				t.Errorf("%s: got %s: %v", property, text, err)
			}
		}
	}
}

func TestAHostileSchemaGetsSmallArguments(t *testing.T) {
	for _, property := range []string{
		`{"$ref":"#"}`, `{"$ref":"#/properties/x"}`, `{"type":"string","minLength":1e99}`, `{"type":[{},[]],"required":[{}]}`,
		`{"type":"array","minItems":1e9,"items":{"$ref":"#/properties/x"}}`, `{"type":"string","pattern":"((a{10}){10}){10}"}`,
		`{"type":"array","minItems":1e9,"items":{"const":"` + strings.Repeat("x", 100_000) + `"}}`,
	} {
		if got := fittingArguments(withProperty(property), true); len(got) > 1<<20 || !json.Valid([]byte(got)) {
			t.Errorf("%.100s: got %d bytes: %.100s", property, len(got), got)
		}
	}
}
