package assignor

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/google/btree"

	"varve/wire/kafka"
)

// pool is the topics that have the same subscribers. Any of its partitions is as good as another for balance.
type pool struct {
	seats  []*seat     // one for each subscriber
	free   []Partition // that nobody has kept
	search int         // the last that entered it
}

// seat is what one member holds of one pool. Partitions are given away from the end, where the newest are.
type seat struct {
	holder     *holder
	pool       *pool
	partitions []Partition
}

type holder struct {
	place int
	load  int
	seats []*seat

	search int      // the last that reached it, or settled
	via    handOver // how that search did
}

func (s *seat) take(p Partition) {
	s.partitions = append(s.partitions, p)
	s.holder.load++
}

func (s *seat) giveTo(other *seat) {
	last := len(s.partitions) - 1
	other.take(s.partitions[last])
	s.partitions = s.partitions[:last]
	s.holder.load--
}

func (h *holder) compare(other *holder) int {
	return cmp.Or(cmp.Compare(h.load, other.load), cmp.Compare(h.place, other.place))
}

// uniform evens out the members' counts as far as their subscriptions allow: no chain of hand-overs could take a
// partition from one member to another that has two fewer. Members keep what they had unless balance needs it, and
// where all subscribe alike no balanced assignment moves fewer partitions.
func uniform(members []Member) [][]Partition {
	holders, pools := seatMembers(members)
	deal(pools)
	for _, p := range pools {
		p.level()
	}
	relieve(holders)
	shares := make([][]Partition, len(members))
	for i, h := range holders {
		for _, s := range h.seats {
			shares[i] = append(shares[i], s.partitions...)
		}
		slices.SortFunc(shares[i], Partition.Compare)
	}
	return shares
}

// seatMembers gives every member what it may keep of its previous partitions, and leaves the rest free.
func seatMembers(members []Member) (holders []*holder, pools []*pool) {
	for i := range members {
		holders = append(holders, &holder{place: i})
	}
	type pooledTopic struct {
		pool *pool
		kept []bool
	}
	all := audiences(members)
	byMembers, topics := map[string]*pool{}, map[kafka.TopicID]pooledTopic{}
	for _, a := range all {
		var key []byte
		for _, i := range a.members {
			key = binary.AppendUvarint(key, uint64(i))
		}
		p := byMembers[string(key)]
		if p == nil {
			p = newPool(holders, a.members)
			byMembers[string(key)], pools = p, append(pools, p)
		}
		topics[a.ID] = pooledTopic{p, make([]bool, a.Partitions)}
	}
	// In this order a member gives away a part of each topic, and not all of one.
	byIndex := func(a, b Partition) int { return cmp.Or(cmp.Compare(a.Index, b.Index), a.Compare(b)) }
	for i, member := range members {
		for _, p := range slices.SortedFunc(slices.Values(member.Previous), byIndex) {
			topic := topics[p.Topic]
			if p.Index < 0 || int(p.Index) >= len(topic.kept) || topic.kept[p.Index] {
				continue
			}
			at, subscribes := slices.BinarySearchFunc(topic.pool.seats, i, func(s *seat, i int) int { return cmp.Compare(s.holder.place, i) })
			if subscribes {
				topic.pool.seats[at].take(p)
				topic.kept[p.Index] = true
			}
		}
	}
	for _, a := range all {
		topic := topics[a.ID]
		for index := range a.Partitions {
			if !topic.kept[index] {
				topic.pool.free = append(topic.pool.free, Partition{a.ID, index})
			}
		}
	}
	return holders, pools
}

func newPool(holders []*holder, subscribers []int) *pool {
	p := new(pool)
	for _, i := range subscribers {
		s := &seat{holder: holders[i], pool: p}
		p.seats, holders[i].seats = append(p.seats, s), append(holders[i].seats, s)
	}
	return p
}

// byLoad orders seats from the lightest holder to the heaviest. A load may change only while its seat is out.
func byLoad(seats []*seat) *btree.BTreeG[*seat] {
	const degree = 8
	ordered := btree.NewG(degree, func(a, b *seat) bool { return a.holder.compare(b.holder) < 0 })
	for _, s := range seats {
		ordered.ReplaceOrInsert(s)
	}
	return ordered
}

// deal gives each free partition to the subscriber that has least. Pools with little choice go first, while their
// members have room.
func deal(pools []*pool) {
	slices.SortStableFunc(pools, func(a, b *pool) int { return cmp.Compare(len(a.seats), len(b.seats)) })
	for _, p := range pools {
		seats := byLoad(p.seats)
		for _, partition := range p.free {
			lightest, _ := seats.DeleteMin()
			lightest.take(partition)
			seats.ReplaceOrInsert(lightest)
		}
	}
}

// level moves the pool's partitions from its heaviest subscribers to its lightest.
func (p *pool) level() {
	for seats := byLoad(p.seats); seats.Len() > 1; {
		heaviest, _ := seats.DeleteMax()
		if len(heaviest.partitions) == 0 {
			continue
		}
		lightest, _ := seats.DeleteMin()
		if heaviest.holder.load-lightest.holder.load < 2 {
			return
		}
		heaviest.giveTo(lightest)
		seats.ReplaceOrInsert(heaviest)
		seats.ReplaceOrInsert(lightest)
	}
}

// handOver is one link of a chain: a partition goes from one seat of a pool to another.
type handOver struct{ from, to *seat }

// settled stands for every search to come, in a member that none of them need reach.
const settled = math.MaxInt

// relieve does what levelling pool by pool cannot: it passes partitions along chains of members. When the heaviest
// member can reach nobody much lighter, then neither can those whom it reaches, and all of them are settled.
func relieve(holders []*holder) {
	for search, open := 1, slices.Clone(holders); len(open) > 1; search++ {
		heaviest, floor := slices.MaxFunc(open, (*holder).compare), slices.MinFunc(open, (*holder).compare).load
		if heaviest.load-floor < 2 {
			return
		}
		reached := explore(search, heaviest, floor)
		if light := slices.MinFunc(reached, func(a, b *holder) int { return cmp.Compare(a.load, b.load) }); heaviest.load-light.load >= 2 {
			for h := light; h != heaviest; h = h.via.from.holder {
				h.via.from.giveTo(h.via.to)
			}
			continue
		}
		for _, h := range reached {
			h.search = settled
		}
		open = slices.DeleteFunc(open, func(h *holder) bool { return h.search == settled })
	}
}

// explore returns, nearest first, the members to which start can pass a partition. It stops at one whose load is
// the floor, since none is lighter.
func explore(search int, start *holder, floor int) []*holder {
	start.search = search
	reached := []*holder{start}
	for i := 0; i < len(reached); i++ {
		for _, from := range reached[i].seats {
			if len(from.partitions) == 0 || from.pool.search == search {
				continue
			}
			from.pool.search = search
			for _, to := range from.pool.seats {
				if h := to.holder; h.search < search {
					h.search, h.via = search, handOver{from, to}
					if reached = append(reached, h); h.load == floor {
						return reached
					}
				}
			}
		}
	}
	return reached
}
