package memory

// ledger sums up the size of some parts, with each of their dictionaries once.
type ledger struct {
	bytes int64
	users map[*dictionary]int
}

func (l *ledger) enter(part *Part) {
	l.bytes += part.bytes
	for i := range part.columns {
		if d := part.columns[i].dictionary; d != nil {
			if l.users[d]++; l.users[d] == 1 {
				l.bytes += d.bytes
			}
		}
	}
}

func (l *ledger) strike(part *Part) {
	l.bytes -= part.bytes
	for i := range part.columns {
		if d := part.columns[i].dictionary; d != nil {
			if l.users[d]--; l.users[d] == 0 {
				l.bytes -= d.bytes
				delete(l.users, d)
			}
		}
	}
}
