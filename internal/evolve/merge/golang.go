package merge

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"
)

var goSyntax = syntax{regexp.MustCompile("//.*|(?s:/\\*.*?\\*/)|`[^`]*`|" + shortStrings)}

// mergeGo merges the imports apart from the rest, since they may be written in several ways, and an unused one fails the build.
func mergeGo(to, before, after string) (string, bool) {
	t, b, a := readGo(to), readGo(before), readGo(after)
	if t == nil || b == nil || a == nil {
		return goSyntax.merge(to, before, after)
	}
	body, ok := goSyntax.merge(t.body, b.body, a.body)
	if !ok {
		return "", false
	}
	merged := readGo(body)
	if merged == nil {
		return "", false
	}
	for _, name := range a.variables {
		// Each change counts on having the variable to itself, and the compiler sees nothing wrong with one declaration.
		if body != t.body && slices.Contains(t.variables, name) && !slices.Contains(b.variables, name) {
			return "", false
		}
	}
	return body[:merged.importsAt] + mergeGoImports(t, b, a, merged.qualifiers) + body[merged.importsAt:], true
}

// A goFile is a Go file with its imports set apart.
type goFile struct {
	body       string          // the file without importText
	importsAt  int             // the end of the package clause's line
	importText string          // from importsAt to the end of the last import's line
	imports    []string        // sorted, each as in the source: "fmt", or rand "math/rand/v2"
	qualifiers map[string]bool // every x of an x.y
	variables  []string        // those at the top level
}

// readGo returns nil for a file that does not parse.
func readGo(text string) *goFile {
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	lineEnd := func(node ast.Node) int {
		offset := int(node.End() - file.FileStart)
		return offset + strings.IndexByte(text[offset:], '\n') + 1
	}
	f := &goFile{importsAt: lineEnd(file.Name), qualifiers: map[string]bool{}}
	importsEnd := f.importsAt
	for _, decl := range file.Decls {
		group, ok := decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		if group.Tok == token.IMPORT {
			importsEnd = lineEnd(group)
		}
		for _, spec := range group.Specs {
			if imported, ok := spec.(*ast.ImportSpec); ok {
				f.imports = append(f.imports, text[imported.Pos()-file.FileStart:imported.End()-file.FileStart])
			}
			if value, ok := spec.(*ast.ValueSpec); ok && group.Tok == token.VAR {
				for _, name := range value.Names {
					f.variables = append(f.variables, name.Name)
				}
			}
		}
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if x, ok := selector.X.(*ast.Ident); ok {
				f.qualifiers[x.Name] = true
			}
		}
	}
	slices.Sort(f.imports)
	f.body, f.importText = text[:f.importsAt]+text[importsEnd:], text[f.importsAt:importsEnd]
	return f
}

// mergeGoImports returns the import declaration for a merged file that uses these qualifiers.
func mergeGoImports(to, before, after *goFile, used map[string]bool) string {
	var imports, removed []string
	for _, f := range []*goFile{to, after, before} {
		for _, spec := range f.imports {
			name := importedName(spec)
			isUnused := f.qualifiers[name] && !used[name] // An import that its own file never names is there for its side effects.
			isInBoth := slices.Contains(to.imports, spec) && slices.Contains(after.imports, spec)
			if slices.Contains(before.imports, spec) && !isInBoth {
				removed = append(removed, spec)
			} else if !isUnused {
				imports = append(imports, spec)
			}
		}
	}
	for _, spec := range removed {
		name := importedName(spec)
		if used[name] && !slices.ContainsFunc(imports, func(other string) bool { return importedName(other) == name }) {
			imports = append(imports, spec)
		}
	}
	slices.Sort(imports)
	imports = slices.Compact(imports)
	for _, f := range []*goFile{to, after, before} {
		if slices.Equal(f.imports, imports) {
			return f.importText
		}
	}
	if len(imports) == 1 {
		return "\nimport " + imports[0] + "\n"
	}
	var standard, others string
	for _, spec := range imports {
		if strings.Contains(spec, ".") {
			others += "\t" + spec + "\n"
		} else {
			standard += "\t" + spec + "\n"
		}
	}
	return "\nimport (\n\t" + strings.TrimSpace(standard+"\n"+others) + "\n)\n"
}

var majorVersion = regexp.MustCompile(`/v\d+$`)

func importedName(spec string) string {
	if fields := strings.Fields(spec); len(fields) > 1 {
		return fields[0]
	}
	return path.Base(majorVersion.ReplaceAllString(strings.Trim(spec, "\"`"), ""))
}
