package terms

import (
	"slices"
	"strings"
	"testing"
)

func TestParseEnv(t *testing.T) {
	host := func(name string) (string, bool) { return "from the host", name == "SET" }
	e, err := ParseEnv([]string{"SET", "GIT_AUTHOR_NAME=Jane", "KEYBOARD=us", "MY_APIKEY=a=b", "db_password=c", "EMPTY="}, host)
	if want := []string{"from the host", "a=b", "c"}; err != nil || !slices.Equal(e.Secrets, want) || len(e.Values) != 6 {
		t.Errorf("got %+v, %v", e, err)
	}
	for _, text := range []string{"UNSET", "", "=a", "1A=b", "sk-a-key-by-mistake"} {
		if _, err := ParseEnv([]string{text}, host); err == nil || strings.Contains(err.Error(), "mistake") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
