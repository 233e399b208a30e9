package oracle

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/plain"
)

const maxRewardBytes = 64 << 10

// noReward says why tests that were started gave no valid reward.
type noReward string

func (n noReward) Error() string { return string(n) }

// readReward reads what the tests left in dir. No process can change it any more.
func readReward(dir string) (float64, error) {
	for _, file := range []struct {
		name, want string
		parse      func([]byte) (float64, bool)
	}{
		{"reward.json", `one finite number, or several with one named "reward"`, parseJSON},
		{"reward.txt", "one finite number", parseText},
	} {
		path := filepath.Join(dir, file.name)
		info, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && info.Mode().IsRegular() {
			data, err := plain.ReadFile(path, maxRewardBytes)
			if reward, ok := file.parse(data); err == nil && ok && !math.IsNaN(reward) && !math.IsInf(reward, 0) {
				return reward, nil
			}
		}
		return 0, noReward("the tests left a " + file.name + " that is not a small, plain file with " + file.want)
	}
	return 0, noReward("the tests wrote no /logs/verifier/reward.txt")
}

func parseText(data []byte) (float64, bool) {
	reward, err := strconv.ParseFloat(strings.TrimSpace(string(data)), 64)
	return reward, err == nil
}

func parseJSON(data []byte) (float64, bool) {
	var rewards map[string]*float64
	if json.Unmarshal(data, &rewards) != nil {
		return 0, false
	}
	for name, reward := range rewards {
		if reward != nil && (name == "reward" || len(rewards) == 1) {
			return *reward, true
		}
	}
	return 0, false
}
