package egress

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
)

// File is the record's name, in a trial's folder or its oracle's.
const File = "network.jsonl"

// A Connection is one attempt to reach a host.
type Connection struct {
	Host    string `json:"host"`
	Port    int    `json:"port"`
	Allowed bool   `json:"allowed"`
	// Address is where the connection went, if it was made. There is an Error if it was not, or if plain HTTP got a 429 or a 5xx.
	Address string `json:"address,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Connections returns the record so far.
func (p *Proxy) Connections() []Connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.record)
}

// Save writes the record into dir, if it holds anything. clean is applied to the text, since a host's name is the
// fence's to choose.
func (p *Proxy) Save(dir string, clean func(string) string) error {
	var lines bytes.Buffer
	for _, c := range p.Connections() {
		c.Host = clean(c.Host)
		if err := json.NewEncoder(&lines).Encode(c); err != nil {
			return err
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, File), lines.Bytes(), 0o644)
}
