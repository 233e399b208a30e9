package sandbox

import (
	"slices"
	"strings"
	"testing"
)

func TestParseEnv(t *testing.T) {
	host := func(name string) (string, bool) {
		return map[string]string{"SET": "x9Kq2LmZp0Rt", "NODE_ENV": "production"}[name], name != "UNSET"
	}
	e, err := ParseEnv([]string{"SET", "NODE_ENV", "COMMIT=5d1c9a7e42", "KEYBOARD=us-intl-mac", "MY_APIKEY=lamp=river", "db_password=swordfish", "EMPTY="}, host)
	if want := []string{"x9Kq2LmZp0Rt", "lamp=river", "swordfish"}; err != nil || !slices.Equal(e.Secrets, want) || len(e.Values) != 7 {
		t.Errorf("got %+v, %v", e, err)
	}
	for _, text := range []string{"UNSET", "", "=a", "1A=b", "sk-a-key-by-mistake"} {
		if _, err := ParseEnv([]string{text}, host); err == nil || strings.Contains(err.Error(), "mistake") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

// Stored runs hold digests that leave out every value from the host, and those runs must still resume.
func TestTheDigestLeavesOutTheHostsValues(t *testing.T) {
	digest := func(texts ...string) string {
		e, err := ParseEnv(texts, func(string) (string, bool) { return "production", true })
		if err != nil {
			t.Fatal(err)
		}
		return e.Digest()
	}
	if digest("NODE_ENV", "API_KEY=dummy") != "" || digest("NODE_ENV=production") == "" {
		t.Error("the digest covers the wrong values")
	}
}

func TestASecretIsKnownByItsNameHoweverItIsGiven(t *testing.T) {
	const value = "hX7q29vLpz81"
	for name, want := range map[string]bool{"DB_PW": true, "PASSWORD2": true, "SESSION_COOKIE": true, "GPG_PASSPHRASE": true, "COMMIT": false} {
		e, err := ParseEnv([]string{name + "=" + value}, nil)
		if err != nil || slices.Contains(e.Secrets, value) != want || (e.Digest() == "") != want {
			t.Errorf("%s gave the secrets %q and the digest %q, %v", name, e.Secrets, e.Digest(), err)
		}
	}
}
