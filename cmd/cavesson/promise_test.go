package main

import (
	"fmt"
	goimporter "go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
	"github.com/cavesson-dev/cavesson/internal/report"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/agentcheck"
	"github.com/cavesson-dev/cavesson/internal/trial/oraclecheck"
)

// promisedFile has a line for each name that has been released. At a release, -update adds the new ones, and removes none.
const promisedFile = "../../testdata/promised.txt"

// promisedDocuments are the JSON documents that users read, by their labels in promisedFile. A label never changes, even
// if its type is renamed or moved.
var promisedDocuments = map[string]any{
	"run.Preview":      run.Preview{},
	"run.Summary":      run.Summary{},
	"trial.Result":     trial.Result{},
	"trial.Receipt":    trial.Receipt{},
	"trace.Record":     trace.Record{},
	"audit.Report":     audit.Report{},
	"eval.Result":      eval.Result{},
	"evolve.Summary":   evolve.Summary{},
	"compare.Analysis": compare.Analysis{},
	"replay.Report":    replay.Report{},
	"replay.Forecast":  replay.Forecast{},
	"report.Summary":   report.Summary{},
	"vet.Finding":      oraclecheck.Finding{},
	"conform.Report":   agentcheck.Report{},
	"cache.Entry":      cache.Entry{},
	"cache.Pruned":     cache.Pruned{},
	"main.checkReport": checkReport{},
	"main.diagnosis":   diagnosis{},
	"main.listedTask":  listedTask{},
}

// An api is a set of promisedFile's lines.
type api map[string]bool

func (a api) add(format string, args ...any) { a[fmt.Sprintf(format, args...)] = true }

func TestAllThatWasReleasedIsStillThere(t *testing.T) {
	now := api{}
	now.addGo(t, "abi", "host", "guest-sdk/harness", "guest-sdk/harnesstest")
	now.addRust(t)
	now.addWire(t)
	now.addFlags()
	for label, document := range promisedDocuments {
		now.addJSON(label, reflect.TypeOf(document), map[reflect.Type]bool{})
	}
	promised, err := os.ReadFile(promisedFile)
	if err != nil || len(promised) == 0 && !*update {
		t.Fatal("nothing is promised: ", err)
	}
	for line := range strings.Lines(string(promised)) {
		if line = strings.TrimSpace(line); !now[line] {
			t.Errorf("this was released, and is gone or has changed: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(promisedFile, []byte(strings.Join(slices.Sorted(maps.Keys(now)), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func (a api) addGo(t *testing.T, packages ...string) {
	imports := goimporter.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
	for _, path := range packages {
		p, err := imports.Import(sdk.Module + "/" + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range p.Scope().Names() {
			a.addObject(p.Name(), p.Scope().Lookup(name))
		}
	}
}

func (a api) addObject(owner string, o types.Object) {
	if !o.Exported() {
		return
	}
	name := owner + "." + o.Name()
	named, isNamed := o.Type().(*types.Named)
	if _, declares := o.(*types.TypeName); !declares || !isNamed {
		a.add("go %s %s", name, spell(types.Unalias(o.Type())))
		if c, ok := o.(*types.Const); ok && !slices.Contains([]string{"Revision", "MeteringVersion", "MaxModuleBytes"}, c.Name()) { // those may grow
			a.add("go %s = %s", name, c.Val())
		}
		return
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		a.addObject(name, method.Obj())
	}
	fields, isStruct := named.Underlying().(*types.Struct)
	if !isStruct {
		a.add("go %s %s", name, spell(named.Underlying()))
		return
	}
	a.add("go %s struct", name)
	for field := range fields.Fields() {
		a.addObject(name, field)
	}
}

// spell leaves out the names of a function's parameters, which are no promise.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		unnamed := func(list *types.Tuple) *types.Tuple {
			var all []*types.Var
			for v := range list.Variables() {
				all = append(all, types.NewParam(0, nil, "", v.Type()))
			}
			return types.NewTuple(all...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

var rustItem = regexp.MustCompile(`(?m)^\s*pub ([^{=\n]*[^{=\s,;])`)

// addRust goes by the first line of each public item. The generated files follow the wire format.
func (a api) addRust(t *testing.T) {
	files, _ := filepath.Glob("../../guest-sdk/rust/src/*.rs")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		} else if regexp.MustCompile(`\.gen\.|_test|host_|wire|guest`).MatchString(filepath.Base(file)) {
			continue
		}
		for _, item := range rustItem.FindAllSubmatch(source, -1) {
			if line := string(item[1]); !strings.HasPrefix(line, "use ") {
				a.add("rust %s", line)
			}
		}
	}
}

func (a api) addWire(t *testing.T) {
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{ImportPaths: []string{"../../abi"}}}
	files, err := compiler.Compile(t.Context(), "hooks.proto")
	if err != nil {
		t.Fatal(err)
	}
	for messages, i := files[0].Messages(), 0; i < messages.Len(); i++ {
		for fields, j := messages.Get(i).Fields(), 0; j < fields.Len(); j++ {
			f := fields.Get(j)
			a.add("wire %s.%s = %d %v %v", messages.Get(i).Name(), f.Name(), f.Number(), f.Cardinality(), f.Kind())
		}
	}
}

func (a api) addFlags() {
	eachCommand(rootCommand(), func(cmd *cobra.Command) {
		a.add("command %s", cmd.CommandPath())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				a.add("flag %s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type())
			}
			if !f.Hidden && f.Value.Type() == "stringArray" { // A flag that may be repeated still takes one string.
				a.add("flag %s --%s string", cmd.CommandPath(), f.Name)
			}
			if f.Shorthand != "" {
				a.add("flag %s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name)
			}
		})
	})
}

// addJSON lists a type's fields where it first appears in a document. The ABI's messages follow the wire format.
func (a api) addJSON(path string, t reflect.Type, seen map[reflect.Type]bool) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, t.Kind()) {
		if t.Kind() != reflect.Pointer {
			path += "[]"
		}
		t = t.Elem()
	}
	a.add("json %s %s", path, t.Kind())
	if t.Kind() != reflect.Struct || seen[t] || t.PkgPath() == sdk.Module+"/abi" {
		return
	}
	seen[t] = true
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && name != "" && name != "-" && !hiddenBy(t, f) {
			a.addJSON(path+"."+name, f.Type, seen)
		}
	}
}

// hiddenBy reports whether a field is promoted from one that JSON does not flatten.
func hiddenBy(t reflect.Type, f reflect.StructField) bool {
	return len(f.Index) > 1 && t.Field(f.Index[0]).Tag.Get("json") != ""
}
