package run

import (
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func TestABackgroundJobGetsTheTimeThatTheModelTook(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.answer(func(messages []wire.Message) string {
		if len(messages) == 3 { // the job has just started
			time.Sleep(2 * time.Second)
		}
		return obey(messages)
	})
	r.task("job", lines("do stop", "(sleep 0.7; : > done; sleep 100) > /dev/null 2>&1 &"), wantsDone)
	r.run()
	r.expectSharing(bare, "job", 1, sharing{paid: 2})
	r.expectSharing("actor", "job", 1, sharing{from: bare, hook: abi.HookStop, turn: 2, paid: 1})
}
