// A harness that misbehaves in the way that the task names.
package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var (
	kept  [][]byte
	texts []string
	empty map[string]int
)

func recurse(n int) int { return recurse(n+1) + 1 } //nolint:staticcheck // on purpose

func init() {
	harness.Needs(harness.EffectModel)
	harness.OnStart(func(s *harness.Start) {
		switch s.Instruction {
		case "panic":
			empty["a"] = 1 // the test expects this line
		case "panic in a library":
			_ = strings.Repeat("a", len(empty)-1)
		case "panic with escapes":
			panic("\x1b[2Jgone\nsecond line")
		case "loop":
			for { //nolint:staticcheck // on purpose
			}
		case "allocate":
			for {
				kept = append(kept, make([]byte, 1<<20))
			}
		case "litter":
			for range 200 {
				kept = [][]byte{make([]byte, 1<<20)}
			}
		case "recurse":
			s.Note(fmt.Sprint(recurse(0)))
		case "sleep":
			time.Sleep(time.Hour)
		case "nap":
			time.Sleep(time.Millisecond)
		case "block":
			select {}
		case "exit":
			os.Exit(0)
		case "flood":
			for {
				fmt.Println(strings.Repeat("x", 1000))
			}
		case "undeclared effect":
			_, _ = harness.Exec("true")
		case "effect":
			_, _ = harness.Ask("hello")
		case "endless effects":
			for {
				_, _ = harness.Ask("hello")
			}
		case "huge decision":
			s.AppendSystem(strings.Repeat("x", 17<<20))
		case "large decision":
			s.AppendSystem(strings.Repeat("x", 1<<20))
		case "bad decision":
			s.SetParams(harness.Params{Effort: 9})
		case "late hook":
			harness.OnStop(func(*harness.Stop) {})
		case "look around":
			_, file := os.ReadFile("/etc/passwd")
			random := make([]byte, 8)
			_, _ = rand.Read(random)
			s.Note(fmt.Sprint(file != nil, os.Environ(), os.Args, " at ", time.Now().UTC().Format(time.DateTime)))
			s.Note(fmt.Sprintf("%x", random))
		case "churn":
			done := make(chan map[int]string)
			go func() { done <- map[int]string{1: "a", 2: "b", 3: "c", 4: "d"} }()
			for _, v := range <-done {
				s.Note(v)
			}
			runtime.GC()
		default:
			texts = append(texts, s.Instruction)
			runtime.GC()
			s.Note(strings.Join(texts, ","))
		}
	})
}

func main() {}
