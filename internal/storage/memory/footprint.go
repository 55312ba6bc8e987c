package memory

// footprint is the memory that some parts take, with each of their dictionaries counted once.
type footprint struct {
	bytes int64
	users map[*dictionary]int
}

func (f *footprint) add(part *Part) {
	f.bytes += part.bytes
	for i := range part.columns {
		d := part.columns[i].dictionary
		if d != nil {
			f.users[d]++
			if f.users[d] == 1 {
				f.bytes += d.bytes
			}
		}
	}
}

func (f *footprint) remove(part *Part) {
	f.bytes -= part.bytes
	for i := range part.columns {
		d := part.columns[i].dictionary
		if d != nil {
			f.users[d]--
			if f.users[d] == 0 {
				f.bytes -= d.bytes
				delete(f.users, d)
			}
		}
	}
}
