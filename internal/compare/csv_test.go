package compare

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCSVForms(t *testing.T) {
	t.Parallel()
	const clean = header + "none,é b,1,0.5\nnone,é b,2,\nx,é b,1,1\nx,é b,2,1.125\n"
	want := analyze(Options{}, file(t, clean))
	if none := want.Leaderboard[1]; *none.Mean != 0.5 || none.Errors != 1 || *want.Comparisons[0].Diff != 0.5625 {
		t.Fatalf("%+v", want)
	}
	for name, text := range map[string]string{
		"mark and CRLF":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(clean, "\n", "\r"),
		"tabs":           strings.ReplaceAll(clean, ",", "\t"),
		"decimal commas": "sep=;\n" + strings.NewReplacer(",", ";", ".", ",").Replace(clean),
		"spaces":         strings.ReplaceAll(clean, ",", " , "),
		"empty rows":     "My \"results\"\n\n" + strings.ReplaceAll(clean, "\n", "\n,,,\n\n"),
		"trailing comma": strings.ReplaceAll(clean, "\n", ",\n"),
		"joined":         strings.Replace(clean, "x,", header+"x,", 1),
		"other spelling": strings.Replace(clean, "é b", "e\u0301\u00a0b", 1),
		"columns":        ",Reward,note,Task,REP,harness\n0,\"0,5\",\"a\n\"\"b\",é b,0,none\n1,,,é b,1.0,none\n2,1125e-3,,é b,1,x\n3,True,,\"é b\",0,x",
	} {
		if diff := cmp.Diff(want, analyze(Options{}, file(t, text))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	warns(t, analyze(Options{}, file(t, clean+"X,é b,1,1\n")), `"x" and "X" look alike`)
}

func TestCSVRefusals(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                                      "no column is named harness",
		"harness,task,rep,score\n":              "no column is named reward;",
		"harness,task,rep,reward,reward\n":      "two columns are named reward",
		header:                                  "has no results",
		header + "a,t,1,1\n\na,t,1,0\n":         "r.csv:4: repetition 1 of \"a\" on \"t\" is also at",
		header + "a,t,1,NaN\n":                  "r.csv:2: the reward \"NaN\"",
		header + "a,t,1,1e999\n":                "not a finite number",
		header + "a,t,1,0x10\n":                 "not a finite number",
		header + "a,t,1.5,1\n":                  "r.csv:2: the rep",
		header + "a,t,1,0,5\n":                  "r.csv:2: the row has 5 fields",
		header + "a,t,1\n":                      "r.csv:2: the row has 3 fields",
		header + ",t,1,1\n":                     "the harness is empty",
		header + "a,\xe9,1,1\n":                 "not UTF-8",
		header + "a,\"t,1,1\na,u,1,1\n":         "r.csv:2: extraneous or missing",
		header + "a,t,1,\"1,234\"\n":            "r.csv:2: the reward \"1,234\" may hold",
		header + "a,t,1,\"0,5\"\na,u,1,1.234\n": "r.csv:3: the reward \"1.234\" may hold",
	} {
		_, err := Load(file(t, text))
		refused(t, err, want)
	}
	path := file(t, header+"a,t,1,1\n")
	_, err := Load(path, path)
	refused(t, err, "is also at")
	must(0, os.Truncate(path, maxCSVBytes+1))
	_, err = Load(path)
	refused(t, err, "larger than the limit")
}

func TestTooManyPairs(t *testing.T) {
	t.Parallel()
	text := header + rows("a", strings.Repeat("1 ", 2000))
	for i := range 1000 {
		text += rows(count(i, "h"), "1")
	}
	_, err := Load(file(t, text))
	refused(t, err, "1001 candidates on 2000 tasks pass the limit")
}
