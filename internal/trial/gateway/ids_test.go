package gateway

import "testing"

func TestARecordedIDIsTranslatedWhereverAStreamCutsIt(t *testing.T) {
	t.Parallel()
	var ids idPairs
	ids.add("blive0001", "brecorded")
	stream := func(id string, cut int) string {
		return `data: {"partial_json":"{\"task_id\":\"` + id[:cut] + "\"}\n\n" + `data: {"partial_json":"` + id[cut:] + `\"}"}` + "\n\n"
	}
	for cut := range len("brecorded") + 1 {
		if got := string(ids.replyToLive([]byte(stream("brecorded", cut)))); got != stream("blive0001", cut) {
			t.Errorf("got %s", got)
		}
	}
}
