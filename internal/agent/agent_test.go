package agent

import "testing"

func TestARunResumesOnAMinorRevisionAndRecordsBoth(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		earlier, now string
		want         string // empty if the run may not resume
	}{
		{"builtin:1.1", "builtin:1.1", "builtin:1.1"},
		{"builtin:1", "builtin:1.1", "builtin:1+builtin:1.1"},
		{"builtin:1+builtin:1.1", "builtin:1.1", "builtin:1+builtin:1.1"},
		{"builtin:1.1", "builtin:2", ""},
		{"builtin:1+builtin:1.1", "builtin:11", ""},
	} {
		got := ""
		if Builtin.Lineage(c.earlier) == Builtin.Lineage(c.now) {
			got = JoinIdentities(c.earlier, c.now)
		}
		if got != c.want {
			t.Errorf("%s, then %s: got %q, want %q", c.earlier, c.now, got, c.want)
		}
	}
}
