package merge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// none is the partner of something that the other version lacks.
const none = -1

// maxComparisons bounds the search for edited blocks, in blocks of one version times lines of the other.
const maxComparisons = 1_000_000

// matchEqual returns, for each of a, the index of the same text in b, or none. The indexes rise.
func matchEqual(a, b []string) []int {
	// The library diffs lines in O(n log n) and prints the result, so each text becomes a line that holds its number.
	numbers := map[string]int{}
	numbered := func(texts []string) (lines []byte) {
		for _, text := range texts {
			if numbers[text] == 0 {
				numbers[text] = len(numbers) + 1
			}
			lines = fmt.Appendln(lines, numbers[text])
		}
		return lines
	}
	partners := make([]int, 0, len(a))
	next := 0
	keepUntil := func(end int) {
		for len(partners) < end {
			partners = append(partners, next)
			next++
		}
	}
	const headerLines = 3
	printed := linesOf(string(diff.Diff("a", numbered(a), "b", numbered(b))))
	for _, l := range printed[min(headerLines, len(printed)):] {
		switch l[0] {
		case '@':
			var firstLine int
			_, _ = fmt.Sscanf(l, "@@ -%d", &firstLine) // Every hunk begins so.
			keepUntil(firstLine - 1)
		case ' ':
			keepUntil(len(partners) + 1)
		case '-':
			partners = append(partners, none)
		case '+':
			next++
		}
	}
	keepUntil(len(a))
	return partners
}

// match returns, for each block of a, the index of the block in b that is the same or an edited version of it, or none.
// Unless mayMove is set, the indexes rise.
func match(a, b []block, mayMove bool) []int {
	textsA, textsB := texts(a), texts(b)
	partners := matchEqual(textsA, textsB)
	taken := takenBy(partners, len(b))
	if mayMove {
		free := map[string][]int{}
		for j, text := range textsB {
			if !taken[j] {
				free[text] = append(free[text], j)
			}
		}
		for i, text := range textsA {
			if same := free[text]; partners[i] == none && len(same) > 0 {
				partners[i], taken[same[0]], free[text] = same[0], true, same[1:]
			}
		}
	}
	for _, p := range similarPairs(a, b, partners, taken) {
		if partners[p.a] != none || taken[p.b] {
			continue
		}
		// One line is too little to tell a block by, unless it is in its place.
		if mayMove && p.shared > 1 || keepsOrder(partners, p.a, p.b) {
			partners[p.a], taken[p.b] = p.b, true
		}
	}
	return partners
}

// takenBy reports which of n blocks are among the partners.
func takenBy(partners []int, n int) []bool {
	taken := make([]bool, n)
	for _, j := range partners {
		if j != none {
			taken[j] = true
		}
	}
	return taken
}

// keepsOrder reports whether j lies between the partners of the nearest blocks around i that have one.
func keepsOrder(partners []int, i, j int) bool {
	below := slices.IndexFunc(partners[i:], func(partner int) bool { return partner != none })
	return partnerAbove(partners, i) < j && (below < 0 || j < partners[i+below])
}

// partnerAbove returns the partner of the nearest block above i that has one, or none.
func partnerAbove(partners []int, i int) int {
	for _, partner := range slices.Backward(partners[:i]) {
		if partner != none {
			return partner
		}
	}
	return none
}

type pair struct{ a, b, shared, differing int }

// similarPairs returns the pairs of unmatched blocks that share at least half of the shorter one's lines, the closest first.
func similarPairs(a, b []block, partners []int, taken []bool) []pair {
	var pairs []pair
	comparisons := 0
	for i := range a {
		if partners[i] != none {
			continue
		}
		inA := map[string]int{} // For each line of a[i], the last block of b in which it was counted.
		for _, l := range a[i] {
			inA[strings.TrimSpace(l.text)] = none
		}
		for j := range b {
			comparisons += len(b[j])
			if comparisons > maxComparisons {
				return nil
			}
			if taken[j] {
				continue
			}
			shared, distinct := 0, len(inA)
			for _, l := range b[j] {
				text := strings.TrimSpace(l.text)
				if last, ok := inA[text]; ok && last != j {
					inA[text] = j
					shared++
				}
			}
			if 2*shared >= min(distinct, len(b[j])) {
				pairs = append(pairs, pair{i, j, shared, len(a[i]) + len(b[j]) - 2*shared})
			}
		}
	}
	slices.SortStableFunc(pairs, func(p, q pair) int { return cmp.Or(q.shared-p.shared, p.differing-q.differing) })
	return pairs
}
