package memory

import "decant/catalog"

// BytesOf is the memory that those of some parts take which are held.
func (s *Store) BytesOf(parts []catalog.Part) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := footprint{users: map[*dictionary]int{}}
	for _, part := range parts {
		if h := s.parts[part.Name]; h != nil {
			size.add(h.Part)
		}
	}
	return size.bytes
}
