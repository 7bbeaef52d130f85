package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/tiering/layout"
	"varve/wire/wiretest"
)

// FuzzManifest reads one body as a root, a page and a garbage list.
func FuzzManifest(f *testing.F) {
	root := Root{End: 9, Entries: []Entry{{Level: 1}, {Date: 5}}, Garbage: []Garbage{{Kind: Gap}, {Kind: List, Level: 1}}}
	for _, data := range [][]byte{root.encode(), encodePage(root.Entries), encodeList(root.Garbage)} {
		f.Add(wiretest.Body(data))
	}
	f.Add(wiretest.HugeCount())
	f.Fuzz(func(t *testing.T, body []byte) {
		add := func(dst []byte) []byte { return append(dst, body...) }
		list := Garbage{Kind: List, Level: 2}
		var root *Root
		var entries []Entry
		var garbage []Garbage
		wiretest.AllocatesAtMost(t, 256*len(body), func() {
			root, _ = DecodeRoot(rootFormat().Encode(add))
			entries, _ = DecodePage(pageFormat().Encode(add), 2)
			garbage, _ = list.DecodeContents(listFormat().Encode(add))
		})
		if root != nil {
			again, err := DecodeRoot(root.encode())
			require.NoError(t, err)
			require.Equal(t, root, again)
			require.Equal(t, root.End, root.Pointer(layout.Serial{}).End)
			// A page that names itself must not send a reader round in circles.
			loads := 0
			_ = Walk(root.Entries, func(page Entry) ([]Entry, error) {
				loads++
				require.LessOrEqual(t, loads, len(root.Entries))
				return DecodePage(encodePage([]Entry{page}), page.Level)
			}, func(Entry) Step { return Enter })
		}
		if entries != nil {
			again, err := DecodePage(encodePage(entries), 2)
			require.NoError(t, err)
			require.Equal(t, entries, again)
			for _, e := range entries {
				require.Contains(t, []int{0, 1}, e.Level)
			}
		}
		if garbage != nil {
			again, err := list.DecodeContents(encodeList(garbage))
			require.NoError(t, err)
			require.Equal(t, garbage, again)
			for _, g := range garbage {
				require.Less(t, g.listLevel(), list.Level)
			}
		}
	})
}
