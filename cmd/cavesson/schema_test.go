package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

const schemaFile = "../../docs/reference/cavesson.schema.json"

var update = flag.Bool("update", false, "write the settings' schema, or add to what is promised")

type object = map[string]any

func schemaOf(f *pflag.Flag) object {
	s := map[string]object{
		"bool": {"type": "boolean"}, "string": {"type": "string"}, "duration": {"type": "string", "pattern": `^([0-9.]+(ms|s|m|h))+$`},
		"int": {"type": "integer", "minimum": 1}, "int64": {"type": "integer", "minimum": 1}, "uint64": {"type": "integer", "minimum": 0},
		"float64": {"type": "number", "exclusiveMinimum": 0},
		"dollars": {"type": []string{"number", "string"}}, "size": {"type": []string{"integer", "string"}},
	}[f.Value.Type()]
	if _, list := f.Value.(pflag.SliceValue); list {
		s = object{"type": []string{"array", "string"}, "items": object{"type": []string{"string", "number"}}, "minItems": 1}
	}
	_, s["description"] = pflag.UnquoteUsage(f)
	s["description"] = strings.TrimSuffix(s["description"].(string), "; repeatable")
	return s
}

func TestTheSchemaIsThatOfTheFlags(t *testing.T) {
	properties, pairs := object{}, []object{}
	// These are the commands that read all of a settings file. A key that run lacks says which of them have it.
	run := runCommand().Flags()
	only := map[string][]string{}
	for _, cmd := range []*cobra.Command{runCommand(), evalCommand(), evolveCommand()} {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if f.Name != "config" && properties[f.Name] == nil {
				properties[f.Name] = schemaOf(f)
			}
			if run.Lookup(f.Name) == nil {
				only[f.Name] = append(only[f.Name], cmd.Name())
			}
		})
	}
	for name, commands := range only {
		key := properties[name].(object)
		key["description"] = fmt.Sprintf("only for %s: %s", strings.Join(commands, " and "), key["description"])
	}
	all := new(settings.Run).List()
	for i, a := range all {
		for _, b := range all[i+1:] {
			if a.OneOf != "" && a.OneOf == b.OneOf {
				pairs = append(pairs, object{"required": []string{a.Name, b.Name}})
			}
		}
	}
	got, err := json.MarshalIndent(object{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "cavesson.yaml", "type": "object",
		"properties": properties, "additionalProperties": false, "not": object{"anyOf": pairs},
	}, "", "  ")
	got = append(got, '\n')
	if err == nil && *update {
		err = os.WriteFile(schemaFile, got, 0o644)
	}
	want, _ := os.ReadFile(schemaFile)
	if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
		t.Errorf("%v; run `go test ./cmd/cavesson -run Schema -update`\n%s", err, diff)
	}
}

func TestTheSchemaTakesTheDocsSettings(t *testing.T) {
	var schema jsonschema.Schema
	text, _ := os.ReadFile(schemaFile)
	page, _ := os.ReadFile("../../docs/comparing.md")
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	good := []string{"from: seed\niterations: 3\nproposer-timeout: 10m", "release-oracle-output: true"}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		good = append(good, block[1])
	}
	for _, file := range append([]string{"rep: 1", "reps: 0", "race: 3", "model: a\nmodels: [b]"}, good...) {
		var value object
		if err := yaml.Unmarshal([]byte(file), &value); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(value); (err == nil) != slices.Contains(good, file) || len(good) == 2 {
			t.Errorf("%s: %v", file, err)
		}
	}
}
