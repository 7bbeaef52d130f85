package compact

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"

	"varve/wire/kafka"
)

// keyTable holds the latest offset of each key in a fixed amount of memory. Keys are known by 128 bits of their
// SHA-256, so that nobody can make one key displace another.
type keyTable struct {
	slots []slot
	room  int64
	// seed keeps chosen keys from crowding one part of the table. It has no effect on any answer.
	seed maphash.Seed
}

type slot struct {
	digest [2]uint64
	// after is the offset that follows the key's latest record, or 0 in a free slot.
	after kafka.Offset
}

func newKeyTable(keys int64) keyTable {
	return keyTable{slots: make([]slot, keys+keys/4+1), room: keys, seed: maphash.MakeSeed()}
}

// find returns the key's slot, or the free one where it belongs.
func (t *keyTable) find(key []byte) (*slot, [2]uint64) {
	sum := sha256.Sum256(key)
	digest := [2]uint64{binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])}
	size := uint64(len(t.slots))
	i := maphash.Comparable(t.seed, digest) % size
	for t.slots[i].after != 0 && t.slots[i].digest != digest {
		i = (i + 1) % size
	}
	return &t.slots[i], digest
}

// put reports false if the key is new and the table is full.
func (t *keyTable) put(key []byte, offset kafka.Offset) bool {
	s, digest := t.find(key)
	if s.after == 0 {
		if t.room == 0 {
			return false
		}
		t.room--
	}
	*s = slot{digest, offset + 1}
	return true
}

// hasLater reports whether the key has a record after offset.
func (t *keyTable) hasLater(key []byte, offset kafka.Offset) bool {
	s, _ := t.find(key)
	return s.after > offset+1
}
