package script

import (
	"reflect"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

func TestOnlyTheTwoFormsAreRead(t *testing.T) {
	interpreter := append([]byte(wasm.Header), customSection("other", nil)...)
	short := Script{InterpreterDigest: digest.Bytes(interpreter), Source: []byte("pass")}
	whole := short
	whole.Interpreter = interpreter
	for _, c := range []struct {
		module []byte
		want   Script
	}{{short.Short(), short}, {slices.Concat(interpreter, short.Tail()), whole}} {
		if got, ok := Parse(c.module); !ok || !reflect.DeepEqual(got, c.want) {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
		for cut := range c.module {
			if _, ok := Parse(c.module[:cut]); ok {
				t.Errorf("its first %d bytes were read as a script", cut)
			}
		}
	}
	tail := short.Tail()
	for name, module := range map[string][]byte{
		"a path for a digest":       Script{InterpreterDigest: "sha256:../../key"}.Short(),
		"a section after the last":  slices.Concat(short.Short(), customSection("other", nil)),
		"a length with spare bytes": slices.Concat(interpreter, []byte{tail[0], tail[1] | 0x80, 0}, tail[2:]),
	} {
		if _, ok := Parse(module); ok {
			t.Errorf("%s was read as a script", name)
		}
	}
}
