package limit

// Peaks are the parts of a [Report] that say what a fence has used.
type Peaks struct {
	Memory    int64   `json:"memory,omitempty"`
	Processes int64   `json:"processes,omitempty"`
	CPU       float64 `json:"cpu,omitempty"`
	Disk      int64   `json:"disk,omitempty"`
	Output    int64   `json:"output,omitempty"`
	OOMKills  int64   `json:"oom_kills,omitempty"`
}

// Peaks returns what the fence has used.
func (r Report) Peaks() Peaks {
	return Peaks{r.Memory.Peak, r.Processes.Peak, r.CPU.Peak, r.Disk.Peak, r.Output.Peak, r.OOMKills}
}

// Continue makes the fence go on from an earlier one that had the same limits. That one's output counts towards the limit, and
// its peaks and kills are reported as this one's.
func (g *Guard) Continue(earlier Peaks) {
	g.mu.Lock()
	g.report.earlierKills += earlier.OOMKills
	g.report.OOMKills += earlier.OOMKills
	g.mu.Unlock()
	g.record(sample{
		memory: earlier.Memory, processes: earlier.Processes, cpus: earlier.CPU, disk: earlier.Disk, output: g.output.Add(earlier.Output),
	})
}
