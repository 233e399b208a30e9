package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMistakeInAKeyOrAnInviteIsNamed(t *testing.T) {
	key, invite := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "invite")
	k := must(LoadKey(key, true))
	if err := k.writeInvite(invite, RoleWorker, []string{"tls://host:4222"}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ file, old, new, want string }{
		{key, "\n", "\r\n", ""},
		{key, `"format": 1,`, `"format": 1,,`, "line 2 is not valid JSON"},
		{key, `"format": 1`, `"format": "1"`, "line 2 has a value of the wrong type"},
		{key, `"format": 1`, `"format": 2, "more": 1`, "it has format 2"},
		{key, `"ca"`, `"cert"`, `it has an unknown field "cert"`},
		{key, k.SigningKey, k.OperatorKey, `"signing_key" must be`},
		{key, `"format": 1`, `"account": "A..."`, `"account" must be`},
		{key, "BEGIN CERTIFICATE", "", `"ca" holds no certificate`},
		{invite, "tls://host:4222", "other", ""},
		{invite, "tls://host", "http://host", "is not an address like"},
		{invite, ":4222", ":port", "is not an address like"},
		{invite, `"seed": "SU`, `"seed": "`, `"seed" is damaged`},
		{invite, "BEGIN CERTIFICATE", "", `"ca" holds no certificate`},
	} {
		edited := filepath.Join(t.TempDir(), "edited")
		must(0, os.WriteFile(edited, []byte(strings.ReplaceAll(string(must(os.ReadFile(c.file))), c.old, c.new)), 0o600))
		var err error
		if c.file == key {
			_, err = LoadKey(edited, false)
		} else {
			_, err = ReadInvite(edited)
		}
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), k.OperatorKey)) {
			t.Errorf("with %.30q for %.30q: got %v, want %q", c.new, c.old, err, c.want)
		}
	}
}
