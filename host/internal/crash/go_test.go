package crash

import "testing"

func TestGoPanics(t *testing.T) {
	const logged = "panic: boom\n\ngoroutine 1 [running]:\nmain.serve()\n\tapp/server.go:99 +0x1\n"
	const header = "panic: real\n\ngoroutine 7 [running]:\nstrings.Repeat()\n\tstrings/strings.go:5 +0x1\n"
	const sdk = "harness.dispatch()\n\texample.com/cavesson@v0.0.0/guest-sdk/harness/harness.go:9 +0x1\n"
	for want, log := range map[Report]string{
		{"real", "main.go:3"}:        logged + header + "main.init.0.func1()\n\tmine/main.go:3 +0x1\n" + sdk,
		{"real", "rules/guard.go:4"}: header + "mine/rules.Guard()\n\tmine/rules/guard.go:4 +0x1\n" + sdk,
	} {
		if got, ok := Find(log); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
