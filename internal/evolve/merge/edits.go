package merge

import "slices"

// maxDepth is how many levels of indentation a merge follows before it calls two edits of a block a conflict.
const maxDepth = 20

// merge carries a change over to another version of a text. All three are normalized.
func (s syntax) merge(to, before, after string) (string, bool) {
	m := merger{to: s.split(to), before: s.split(before), declarations: s.tokens != nil}
	blocks, ok := m.apply(s.split(after))
	return join(blocks), ok
}

// A merger applies the edits of one list of blocks to another version of that list.
type merger struct {
	to, before   []block
	depth        int
	declarations bool // The blocks are the top level of a program, where each stands by itself.

	partners []int     // for each block of before, its index in to, or none
	isOld    []bool    // for each block of to, whether before has it too
	becomes  []block   // for each block of to, its new version, or nil once it is removed
	inserted [][]block // for each block of to, and for the end, what is inserted above it

	declared map[string]bool // the declarations that to has added
}

func (m *merger) apply(after []block) ([]block, bool) {
	m.partners = match(m.before, m.to, true)
	m.isOld = takenBy(m.partners, len(m.to))
	m.declared = map[string]bool{}
	for j, b := range m.to {
		if m.declarations && !m.isOld[j] {
			m.declared[b.text()] = true
		}
	}
	m.becomes, m.inserted = slices.Clone(m.to), make([][]block, len(m.to)+1)
	start, afterStart := 0, 0
	for i, j := range match(m.before, after, false) {
		if j == none {
			continue
		}
		if !m.replace(start, i, after[afterStart:j]) || !m.edit(i, after[j]) {
			return nil, false
		}
		start, afterStart = i+1, j+1
	}
	if !m.replace(start, len(m.before), after[afterStart:]) {
		return nil, false
	}
	var result []block
	for j, b := range m.becomes {
		result = append(result, m.inserted[j]...)
		if b != nil {
			result = append(result, b)
		}
	}
	return append(result, m.inserted[len(m.to)]...), true
}

// edit carries over the change from before[i] to edited.
func (m *merger) edit(i int, edited block) bool {
	old, j := m.before[i], m.partners[i]
	if j == none {
		return old.text() == edited.text()
	}
	result := m.to[j]
	switch {
	case old.text() == edited.text(), result.text() == edited.text():
	case old.text() == result.text():
		result = edited
	case m.depth == maxDepth:
		return false
	default:
		inner := merger{to: result.parts(), before: old.parts(), depth: m.depth + 1}
		parts, ok := inner.apply(edited.parts())
		if !ok {
			return false
		}
		result = slices.Concat(parts...)
	}
	m.becomes[j] = slices.Clone(result)
	if len(result) > 0 {
		m.becomes[j][0].blanks = m.to[j][0].blanks
		if old[0].blanks != edited[0].blanks {
			m.becomes[j][0].blanks = edited[0].blanks
		}
	}
	return true
}

// replace carries over the replacement of before[start:end] by added. Either may be empty.
func (m *merger) replace(start, end int, added []block) bool {
	if start == end {
		return len(added) == 0 || m.insert(start, added)
	}
	partners := m.partners[start:end]
	for i, j := range partners {
		if j != none && m.to[j].text() != m.before[start+i].text() {
			return false
		}
	}
	for _, j := range partners {
		if j != none {
			m.becomes[j] = nil
		}
	}
	if m.declarations && !slices.ContainsFunc(m.before[start:end], func(b block) bool { return !pythonImport.MatchString(b.text()) }) {
		return m.insert(start, added) // Two rewritings of an import can stand side by side.
	}
	if slices.Contains(partners, none) {
		return m.replaceAgain(start, end, added)
	}
	if len(added) == len(partners) { // Each line was edited, so whatever to has between them stays there.
		for i, j := range partners {
			m.becomes[j] = added[i]
		}
		return true
	}
	if !m.declarations && len(added) > 0 && partners[len(partners)-1]-partners[0] != len(partners)-1 {
		return false // Something was inserted into the lines that are rewritten.
	}
	m.add(partners[0], added)
	return true
}

// replaceAgain is replace for blocks of which to lacks some already. That is no conflict if to did the same with them.
func (m *merger) replaceAgain(start, end int, added []block) bool {
	for i := start; i < end; i++ {
		j := m.partners[i]
		wanted := added
		if len(added) == end-start {
			wanted = added[i-start : i-start+1]
			if j != none {
				m.becomes[j] = wanted[0]
			}
		}
		if j != none {
			continue
		}
		first, last := m.newBlocksAt(i)
		if len(wanted) == 0 && first < last || !containsRun(m.to[first:last], wanted) {
			return false
		}
	}
	return true
}

// insert carries over the insertion of added above before[i].
func (m *merger) insert(i int, added []block) bool {
	first, last := m.newBlocksAt(i)
	if containsRun(m.to[first:last], added) {
		return true
	}
	aboveIsGone := i > 0 && m.partners[i-1] == none
	belowIsGone := i < len(m.before) && m.partners[i] == none
	switch {
	case aboveIsGone && belowIsGone && first < last && !m.declarations:
		return false // The lines around it were rewritten.
	case belowIsGone && !aboveIsGone:
		m.add(first, added) // It stays above whatever replaced the block below.
	default:
		m.add(last, added)
	}
	return true
}

// newBlocksAt returns the range of the blocks that only to has, at the place above before[i].
func (m *merger) newBlocksAt(i int) (first, last int) {
	first = partnerAbove(m.partners, i) + 1
	last = first
	for last < len(m.to) && !m.isOld[last] {
		last++
	}
	return first, last
}

// add inserts blocks above to[j], except for declarations that to has added as well.
func (m *merger) add(j int, added []block) {
	for _, b := range added {
		if !m.declared[b.text()] {
			m.inserted[j] = append(m.inserted[j], b)
		}
	}
}

func containsRun(blocks, run []block) bool {
	all, wanted := texts(blocks), texts(run)
	for start := 0; start+len(wanted) <= len(all); start++ {
		if slices.Equal(all[start:start+len(wanted)], wanted) {
			return true
		}
	}
	return false
}
