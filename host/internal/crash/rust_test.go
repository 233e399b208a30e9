package crash

import "testing"

func TestRustPanic(t *testing.T) {
	const own = "panicked at src/lib.rs:7:9:\nleft: 1\nright: 2\n"
	want := Report{"left: 1\nright: 2", "src/lib.rs:7"}
	for _, log := range []string{own, "thread 'main' panicked at other.rs:1:1:\nlogged output\n" + own} {
		if got, ok := Find(log); !ok || got != want {
			t.Errorf("Find(%q) = %q, %t", log, got, ok)
		}
	}
	if got, ok := Find("nobody panicked at all\n"); ok {
		t.Errorf("found %q in a log with no panic", got)
	}
}
