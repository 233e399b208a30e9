package text

import (
	"strings"
	"testing"
)

func TestWhatCountsAsAReading(t *testing.T) {
	// Each output is compared with itself, with every 1 changed to a 2.
	for output, want := range map[string]bool{
		"3 passed in 0.51s":                           true,
		"real\t0m1.104s\nuser\t0m0.001s\n":            true,
		"3 passed in 61.00s (0:01:01)":                true,
		"took 0:00:01.104\n":                          true,
		"2026-01-01 10:15:01,113 INFO started":        true,
		"[01/Jan/2026 10:15:01] GET /":                true,
		"Thu Jan  1 10:15:01 UTC 2026\n":              true,
		"-rw-r--r-- 3 root root 5 Jan  1 10:15 a.txt": true,
		"root 57 10:15 0:01 0:01 sleep":               true,
		"<Foo object at 0x7f3a2c1d5e80>":              true,

		"1 passed":                             false,
		"backup-2026-01-01.tar":                false,
		"2026-01-01T10:15:01\n":                false, // as ls lists a folder of that name
		"made 10:15:01":                        false,
		"['2026-01-01T10:15:01']":              false,
		`{"created": "2026-01-01 10:15:01"}`:   false, // a server keeps this, and a query can ask for it
		"the buffer is 0x7ffd2c1d5e80, go on":  false,
		"your token is 0x3fa92c1d5e80\nbye\n ": false,
	} {
		if got := EqualButForReadings(output, strings.ReplaceAll(output, "1", "2")); got != want {
			t.Errorf("%q: got %v", output, got)
		}
	}
	if EqualButForReadings("at 10:15 sharp", "at 3s sharp") {
		t.Error("a time was taken for a duration")
	}
}
