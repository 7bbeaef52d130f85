package object

import "hash/crc32"

// trail is the CRC-32C of a run of bytes, noted at every multiple of markBytes on the way. From one pass it can check
// any later read of them, and give the checksum of any range. The zero value is that of no bytes.
type trail struct {
	// marks[i] is the checksum of the first (i+1)*markBytes.
	marks []uint32
	sum   uint32
	size  int64
}

func (t *trail) add(data []byte) {
	for len(data) > 0 {
		n := min(int64(len(data)), markBytes-t.size%markBytes)
		t.sum, t.size, data = extend(t.sum, data[:n]), t.size+n, data[n:]
		if t.size%markBytes == 0 {
			t.marks = append(t.marks, t.sum)
		}
	}
}

// before returns the last position up to pos whose checksum is known, and that checksum.
func (t *trail) before(pos int64) (int64, uint32) {
	switch {
	case pos >= t.size:
		return t.size, t.sum
	case pos < markBytes:
		return 0, 0
	}
	return pos - pos%markBytes, t.marks[pos/markBytes-1]
}

// after is before for the first such position from pos on.
func (t *trail) after(pos int64) (int64, uint32) {
	return t.before(pos + (markBytes-pos%markBytes)%markBytes)
}

func extend(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// between returns the checksum of the length bytes that extended the checksum from to the checksum to. A CRC is
// linear: what came before them has only been multiplied by x for each of their bits.
func between(from, to uint32, length int64) uint32 {
	const xToThe8 = 1 << (31 - 8)
	for power := uint32(xToThe8); length > 0; length, power = length>>1, multiply(power, power) {
		if length&1 != 0 {
			from = multiply(from, power)
		}
	}
	return from ^ to
}

// multiply takes polynomials, with the lowest power in the highest bit, modulo that of CRC-32C.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.Castagnoli*(b&1)
	}
	return product
}
