package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/run/cluster"
)

func inRole(all []cluster.Member, role cluster.Role) (members []cluster.Member, sum cluster.Member) {
	for _, m := range all {
		if m.Role == role {
			members, sum.Slots, sum.Busy, sum.Done = append(members, m), sum.Slots+m.Slots, sum.Busy+m.Busy, sum.Done+m.Done
		}
	}
	return members, sum
}

// memberLines has a line for each member of the roles, or one for each role if there are more than most.
func memberLines(all []cluster.Member, roles []cluster.Role, most int) (lines []string) {
	width := 0
	for _, m := range all {
		width = max(width, len(m.Name))
	}
	for _, role := range roles {
		members, sum := inRole(all, role)
		if len(all) <= most {
			for _, m := range members {
				lines = append(lines, fmt.Sprintf("  %s %-*s  %s", role, width, m.Name, describeLoad(m)))
			}
		} else if here := slices.DeleteFunc(members, func(m cluster.Member) bool { return m.Slots == 0 }); len(here) > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %s", plural(len(here), string(role)), describeLoad(sum)))
		}
		if sum.Slots == 0 {
			lines = append(lines, fmt.Sprintf("  waiting for a %s", role))
		}
	}
	return lines
}

func describeLoad(m cluster.Member) string {
	return fmt.Sprintf("%s, %d done", either(m.Slots > 0, fmt.Sprintf("%d of %d busy", m.Busy, m.Slots), "away"), m.Done)
}

// describeShares says who did the work of a role, by name if they are few. It is empty if there was none.
func describeShares(all []cluster.Member, role cluster.Role) string {
	members, sum := inRole(all, role)
	var shares []string
	for _, m := range members {
		if m.Done > 0 {
			shares = append(shares, fmt.Sprintf("%d by %s", m.Done, m.Name))
		}
	}
	if len(shares) == 0 {
		return ""
	}
	return fmt.Sprintf("%s finished %s%s.", plural(len(shares), string(role)), plural(sum.Done, "job"), either(len(shares) <= 8, ": "+strings.Join(shares, ", "), ""))
}
