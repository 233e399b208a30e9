package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var cut = regexp.MustCompile(`(?s)^(.*)\n\[\.\.\. (\d+) bytes cut \.\.\.\]\n(.*)$`)

func TestKeepsBothEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 200).Draw(t, "limit")
		pieces := rapid.SliceOf(rapid.StringOfN(rapid.RuneFrom([]rune("abé日😀")), 0, 150, -1)).Draw(t, "pieces")
		b, all := NewCappedBuffer(limit), strings.Join(pieces, "")
		for _, p := range pieces {
			_, _ = fmt.Fprint(b, p)
		}
		got := b.String()
		if b.Truncated() != (len(all) > limit) || len(b.head)+len(b.tail) > 2*limit {
			t.Fatalf("truncated %v, holding %d", b.Truncated(), len(b.head)+len(b.tail))
		}
		if !b.Truncated() {
			if got != all {
				t.Fatalf("got %q", got)
			}
			return
		}
		m := cut.FindStringSubmatch(got)
		if m == nil || !strings.HasPrefix(all, m[1]) || !strings.HasSuffix(all, m[3]) || m[2] != strconv.Itoa(len(all)-len(m[1])-len(m[3])) {
			t.Fatalf("got %q", got)
		}
		if limit >= 40 && (len(got) > limit || m[1] == "" || m[3] == "") || !utf8.ValidString(got) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestConcurrentWrites(t *testing.T) {
	b := NewCappedBuffer(1000)
	var wg sync.WaitGroup
	for range 10 {
		wg.Go(func() { _, _ = b.Write([]byte("x" + b.String()[:0])) })
	}
	wg.Wait()
	if got := b.String(); got != "xxxxxxxxxx" {
		t.Errorf("got %q", got)
	}
}
