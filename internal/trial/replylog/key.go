package replylog

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A Request is a model call as the provider would get it, without the parts that differ between any two episodes.
type Request struct {
	// Envelope identifies all but the body: the model, the API and the headers.
	Envelope string
	// Body is JSON.
	Body string
}

// A keyer makes the keys of one episode's requests. Two requests have the same key if their strings differ only in readings, such as
// durations, since a command that runs again seldom prints the same ones. It is safe for concurrent use.
type keyer struct {
	mu sync.Mutex
	// known has the digest without readings for the digest of each string so far. Finding readings is slow, and each request repeats
	// the strings of the one before.
	known map[[sha256.Size]byte]string
}

func (k *keyer) of(r Request) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.known == nil {
		k.known = map[[sha256.Size]byte]string{}
	}
	key := sha256.New()
	fmt.Fprintln(key, r.Envelope)
	for rest := r.Body; rest != ""; {
		var before, quoted string
		before, quoted, rest = cutString(rest)
		fmt.Fprint(key, before, k.ofString(quoted))
	}
	return digest.Sum(key)
}

// ofString returns the digest of a JSON string without its readings.
func (k *keyer) ofString(quoted string) string {
	exact := sha256.Sum256([]byte(quoted))
	if key, ok := k.known[exact]; ok {
		return key
	}
	plain := strings.ReplaceAll(gjson.Parse(quoted).Str, `\n`, "\n") // Codex's results hold an output as JSON, with its line breaks escaped
	key := digest.Of(quoted)
	if blanked := text.WithoutReadings(plain); blanked != plain {
		key = digest.Of("without readings", blanked)
	}
	k.known[exact] = key
	return key
}

// cutString splits JSON around its first string, which keeps its quotes. If there is none, before is all of it.
func cutString(json string) (before, quoted, after string) {
	start := strings.IndexByte(json, '"')
	if start < 0 {
		return json, "", ""
	}
	for i := start + 1; i < len(json); i++ {
		switch json[i] {
		case '\\':
			i++
		case '"':
			return json[:start], json[start : i+1], json[i+1:]
		}
	}
	return json, "", ""
}
