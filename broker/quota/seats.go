package quota

import (
	"container/list"
	"fmt"
	"sync"
)

// Seats counts a node's connections, in all and by address and user. A connection is a stranger until it has logged
// in, and at any limit the oldest stranger makes way for a newcomer. It is safe for concurrent use.
type Seats struct {
	// most is what the node's memory and descriptors allow, whatever the settings say.
	most int

	mu     sync.Mutex
	all    row
	byHost map[string]*row
	byUser map[string]int
}

// row is some of the seats.
type row struct {
	taken int
	// strangers has a *Seat for each, the oldest in front.
	strangers list.List
}

// Seat is one connection's place.
type Seat struct {
	seats      *Seats
	host, user string
	evict      func()
	// places are in the strangers of all and of its host, while it is one.
	places         [2]*list.Element
	loggedIn, left bool
}

// NewSeats returns the seats of a process that may use so many bytes and have so many files open.
func NewSeats(memory int64, descriptors int) *Seats {
	most := min(memory/connectionBytes, int64(descriptors/descriptorShare))
	return &Seats{most: int(most), byHost: map[string]*row{}, byUser: map[string]int{}}
}

// Taken is the number of connections.
func (s *Seats) Taken() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(s.all.taken)
}

// Take seats a stranger, unless all the seats of the node or of its address are held by clients that have logged in.
// evict must close the connection without blocking.
func (s *Seats) Take(host string, inAll, forHost int, evict func()) (*Seat, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if own := s.byHost[host]; forHost == 0 || own != nil && !own.makeRoom(forHost) {
		return nil, fmt.Errorf("the address has the %d connections that max.connections.per.ip or its override allows", forHost)
	}
	if !s.all.makeRoom(min(inAll, s.most)) {
		if s.most < inAll {
			return nil, fmt.Errorf("the node has the %d connections that its limits on memory and open files allow", s.most)
		}
		return nil, fmt.Errorf("the node has the %d connections that max.connections allows", inAll)
	}
	if s.all.strangers.Len() >= maxStrangers {
		s.all.makeRoom(s.all.taken)
	}
	if s.byHost[host] == nil {
		s.byHost[host] = new(row)
	}
	seat := &Seat{seats: s, host: host, evict: evict}
	for i, r := range seat.rows() {
		r.taken++
		seat.places[i] = r.strangers.PushBack(seat)
	}
	return seat, nil
}

// makeRoom evicts strangers until fewer than limit seats are taken, if that can be done.
func (r *row) makeRoom(limit int) bool {
	if r.taken-r.strangers.Len() >= limit {
		return false
	}
	for r.taken >= limit {
		oldest := r.strangers.Front().Value.(*Seat)
		oldest.vacate()
		oldest.evict()
	}
	return true
}

func (s *Seat) rows() [2]*row { return [2]*row{&s.seats.all, s.seats.byHost[s.host]} }

// LogIn makes the seat safe from newcomers, unless its user has limit connections already. It is called once.
func (s *Seat) LogIn(user string, limit int) error {
	s.seats.mu.Lock()
	defer s.seats.mu.Unlock()
	if s.seats.byUser[user] >= limit {
		return fmt.Errorf("user %.200q has the %d connections that varve.max.connections.per.user allows", user, limit)
	}
	if !s.left {
		for i, r := range s.rows() {
			r.strangers.Remove(s.places[i])
		}
		s.user, s.loggedIn = user, true
		s.seats.byUser[user]++
	}
	return nil
}

// Leave frees the seat, if an eviction has not.
func (s *Seat) Leave() {
	s.seats.mu.Lock()
	defer s.seats.mu.Unlock()
	if !s.left {
		s.vacate()
	}
}

func (s *Seat) vacate() {
	all := s.seats
	s.left = true
	for i, r := range s.rows() {
		if r.taken--; !s.loggedIn {
			r.strangers.Remove(s.places[i])
		}
	}
	if all.byHost[s.host].taken == 0 {
		delete(all.byHost, s.host)
	}
	if s.loggedIn {
		if all.byUser[s.user]--; all.byUser[s.user] == 0 {
			delete(all.byUser, s.user)
		}
	}
}
