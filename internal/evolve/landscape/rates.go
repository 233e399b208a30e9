package landscape

import (
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
)

// Synthetic returns the pass rates of n made-up tasks. As on real benchmarks, a quarter of them are never solved.
func Synthetic(n int) []float64 {
	rates := make([]float64, n)
	for i := range rates {
		rates[i] = max(0, 1.27*(float64(i)+0.5)/float64(n)-0.32)
	}
	return rates
}

// ReadRates returns each task's mean reward in a CSV file with the columns harness, task, rep and reward.
func ReadRates(path string) ([]float64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(rows) < 2 || !slices.Equal(rows[0], []string{"harness", "task", "rep", "reward"}) {
		return nil, fmt.Errorf("%s must have the header harness,task,rep,reward and at least one trial", path)
	}
	sums, counts := map[string]float64{}, map[string]float64{}
	for _, row := range rows[1:] {
		reward, err := strconv.ParseFloat(row[3], 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		sums[row[1]] += reward
		counts[row[1]]++
	}
	var rates []float64
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		rates = append(rates, sums[name]/counts[name])
	}
	return rates, nil
}
