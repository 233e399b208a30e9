package merge

import (
	"regexp"
	"slices"
	"strings"
)

const (
	shortStrings = `"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\(?s:.)|[^'\\\n])*'`
	longStrings  = `(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')`
)

var (
	pythonSyntax = syntax{regexp.MustCompile(`#.*|(?i:\b[ft]r?|\br[ft])?(?:` + longStrings + `|` + shortStrings + `)`)}

	pythonImport     = regexp.MustCompile(`(?s)^(?:from\s+\S+\s+)?import\b(.*)`)
	pythonDefinition = regexp.MustCompile(`(?m)^(?:async\s+def|def|class)\s+(\w+)`)
	pythonAssignment = regexp.MustCompile(`^(\w+(?:\s*,\s*\w+)*)\s*(?::[^=\n]+)?=\s*([^=])`)
	pythonHook       = regexp.MustCompile(`(?m)^@(?:\w+\.)?(?:on_|before_|after_)`)
	pythonName       = regexp.MustCompile(`\.?\w+`)
)

// mergePython also checks the top-level names, since Python reports neither one that is defined twice nor, until the line
// that uses it runs, one that is missing.
func mergePython(to, before, after string) (string, bool) {
	text, ok := pythonSyntax.merge(to, before, after)
	if !ok || text == to {
		return text, ok
	}
	t, b, a, merged := readPython(to), readPython(before), readPython(after), readPython(text)
	for name, theirs := range a.definitions {
		ours, isInBoth := t.definitions[name]
		if _, isOld := b.definitions[name]; isOld || !isInBoth {
			continue
		}
		// A hook is registered as it is defined, so a second one of its name does it no harm.
		areHooks := ours.kind == hook && theirs.kind == hook && !merged.uses[name]
		areSame := ours.meaning == theirs.meaning && ours.kind != variable
		if !areHooks && !areSame {
			return "", false
		}
	}
	var lost []string
	for _, f := range []pythonFile{t, a} {
		for name, d := range f.definitions {
			if _, isDefined := merged.definitions[name]; isDefined || !merged.uses[name] || d.kind == hook {
				continue
			}
			if d.kind != imported {
				return "", false
			}
			lost = append(lost, d.meaning+"\n")
		}
	}
	slices.Sort(lost)
	// An import that neither version used is there for its side effects, or for another file. The SDK stays too.
	isUnused := func(name string) bool {
		return name != "harness" && !merged.uses[name] && (t.uses[name] || a.uses[name])
	}
	return merged.withImports(slices.Compact(lost), isUnused), true
}

type definitionKind int

const (
	constant definitionKind = iota // or a function, or a class
	variable
	imported
	hook
)

type definition struct {
	kind    definitionKind
	meaning string // the defining block, or a statement that imports this name alone
}

// A pythonFile is what can be told of a file's top-level names without parsing it.
type pythonFile struct {
	blocks      []block
	definitions map[string]definition
	uses        map[string]bool
	importsAt   int // the index of the block above which an import can go
}

func readPython(text string) pythonFile {
	f := pythonFile{blocks: pythonSyntax.split(text), definitions: map[string]definition{}, uses: map[string]bool{}}
	for i, b := range f.blocks {
		code := strings.TrimSpace(pythonSyntax.tokens.ReplaceAllStringFunc(b.text(), codeIn))
		if i == f.importsAt && i < len(f.blocks)-1 && (code == "" || strings.HasPrefix(code, "from __future__")) {
			f.importsAt++
		}
		if m := pythonImport.FindStringSubmatch(code); m != nil {
			f.addImports(strings.TrimSuffix(code, m[1]), m[1])
			continue
		}
		if m := pythonDefinition.FindStringSubmatchIndex(code); m != nil {
			d := definition{constant, b.text()}
			if pythonHook.MatchString(code) {
				d.kind = hook
			}
			f.definitions[code[m[2]:m[3]]] = d
			code = code[:m[2]] + code[m[3]:]
		} else if m := pythonAssignment.FindStringSubmatch(code + " 0"); m != nil { // The 0 stands for a string, which codeIn removed.
			for _, name := range pythonName.FindAllString(m[1], -1) {
				d := definition{variable, b.text()}
				if name == strings.ToUpper(name) && m[2] != "[" && m[2] != "{" && !strings.HasSuffix(code, "()") {
					d.kind = constant
				}
				f.definitions[name] = d
			}
		}
		for _, name := range pythonName.FindAllString(code, -1) {
			f.uses[name] = true
		}
	}
	return f
}

var replacementField = regexp.MustCompile(`\{[^{}]*\}`)

// codeIn returns the code in a comment or a string, which is none but the fields of an f-string.
func codeIn(token string) string {
	if strings.ContainsAny(token[:1], `#"'`) {
		return ""
	}
	return " " + strings.Join(replacementField.FindAllString(token, -1), " ")
}

// addImports records the names of an import statement, which is divided after its word "import".
func (f *pythonFile) addImports(start, list string) {
	for item := range strings.SplitSeq(strings.NewReplacer("(", " ", ")", " ", `\`, " ").Replace(list), ",") {
		words := strings.Fields(item)
		if len(words) == 0 {
			continue
		}
		name, _, _ := strings.Cut(words[len(words)-1], ".")
		f.definitions[name] = definition{imported, start + " " + strings.Join(words, " ")}
	}
}

// withImports returns the file's text with more import statements, and without those that import just one unused name.
func (f *pythonFile) withImports(statements []string, isUnused func(name string) bool) string {
	unused := map[string]bool{}
	for name, d := range f.definitions {
		unused[d.meaning+"\n"] = d.kind == imported && isUnused(name)
	}
	rest := slices.DeleteFunc(slices.Clone(f.blocks[f.importsAt:]), func(b block) bool { return unused[b.text()] })
	blanks := f.blocks[f.importsAt][0].blanks
	return join(f.blocks[:f.importsAt]) + blanks + strings.Join(statements, "") + strings.TrimPrefix(join(rest), rest[0][0].blanks)
}
