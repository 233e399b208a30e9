// Command gen writes the Go, Rust and Python types and codecs for hooks.proto. Run it with `go generate ./abi`.
package main

import (
	"context"
	"fmt"
	"go/format"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func main() {
	files, err := generate(".")
	if err != nil {
		log.Fatal(err)
	}
	for name, data := range files {
		if err := os.WriteFile(name, data, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the generated files by their path from dir, which holds hooks.proto.
func generate(dir string) (map[string][]byte, error) {
	compiler := protocompile.Compiler{
		Resolver:       &protocompile.SourceResolver{ImportPaths: []string{filepath.Clean(dir)}},
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	compiled, err := compiler.Compile(context.Background(), "hooks.proto")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for name, write := range map[string]func(*printer, protoreflect.FileDescriptor){
		"types.gen.go": goTypes,
		"codec.gen.go": goCodec,
	} {
		var p printer
		p.line("// Code generated from hooks.proto. DO NOT EDIT.\n\npackage abi")
		write(&p, compiled[0])
		if files[name], err = format.Source([]byte(p.String())); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if err := addRust(files, dir, compiled[0]); err != nil {
		return nil, err
	}
	return files, addPython(files, dir, compiled[0])
}

type printer struct{ strings.Builder }

func (p *printer) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// comment copies d's comment from hooks.proto.
func (p *printer) comment(marker string, d protoreflect.Descriptor) {
	for l := range strings.Lines(d.ParentFile().SourceLocations().ByDescriptor(d).LeadingComments) {
		p.WriteString(marker + l)
	}
}

// all turns one of protoreflect's lists into a slice.
func all[T any](list interface {
	Len() int
	Get(int) T
}) []T {
	items := make([]T, list.Len())
	for i := range items {
		items[i] = list.Get(i)
	}
	return items
}

func camel(name protoreflect.Name) string {
	var b strings.Builder
	for word := range strings.SplitSeq(strings.ToLower(string(name)), "_") {
		if word == "id" || word == "ms" {
			b.WriteString(strings.ToUpper(word))
		} else {
			b.WriteString(strings.ToUpper(word[:1]) + word[1:])
		}
	}
	return b.String()
}

// shortName is an enum value's name without the enum's: "before_tool" for HOOK_BEFORE_TOOL.
func shortName(v protoreflect.EnumValueDescriptor) string {
	words := strings.Split(strings.ToLower(string(v.Name())), "_")
	for prefix := ""; !strings.EqualFold(prefix, string(v.Parent().Name())); words = words[1:] {
		prefix += words[0]
	}
	return strings.Join(words, "_")
}

// tag is the key that precedes f on the wire.
func tag(f protoreflect.FieldDescriptor) int {
	wire := 0
	switch {
	case f.IsList(), f.Kind() == protoreflect.BytesKind, f.Kind() == protoreflect.MessageKind:
		wire = 2
	case f.Kind() == protoreflect.DoubleKind:
		wire = 1
	}
	return int(f.Number())<<3 | wire
}

// binary reports whether a bytes field holds something other than text.
func binary(f protoreflect.FieldDescriptor) bool { return f.Name() == "data" }
