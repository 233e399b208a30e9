package egress

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
)

// File is the record's name, in a trial's folder or its oracle's.
const File = "network.jsonl"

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
