package egress

import (
	"encoding/json"
	"testing"
)

// Rules reach a worker as JSON.
func TestATasksRulesOpenNoPrivateAddressAfterJSON(t *testing.T) {
	hosts := []string{"10.1.2.3", "203.0.113.7", "site.test"}
	operators, _ := Parse(hosts)
	listed, _ := OfTask(false, hosts)
	everything, _ := OfTask(true, nil)
	for _, c := range []struct {
		rules   Rules
		private bool
	}{{operators, true}, {listed, false}, {everything, false}} {
		var got Rules
		text, err := json.Marshal(c.rules)
		if err == nil {
			err = json.Unmarshal(text, &got)
		}
		if err != nil || !got.allow("site.test", 80) || !got.allow("203.0.113.7", 80) {
			t.Errorf("%s lost a public host (%v)", text, err)
		}
		if got.allow("10.1.2.3", 80) != c.private {
			t.Errorf("%s opens the private address: %t", text, !c.private)
		}
	}
}

func TestParseRefusesWhatIsNoHost(t *testing.T) {
	for _, text := range []string{"", "*", "*.", "https://site.test", "site.test/path", "site.test:0", "site.test:http", "a..b", "a*.test", "10.0.0.0/8"} {
		if _, err := Parse([]string{text}); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
