package manifest

import "errors"

// ErrOvertaken says that objects which were to be replaced have left the manifest.
var ErrOvertaken = errors.New("retention has removed objects that were being rewritten")

// Replace puts fresh in the place of the neighbouring segment objects old, whose offsets it spans. It may be a new
// entry for the one old object. The pages above them are stored anew, or go if nothing is left in them, so the root
// does not grow.
func (e *Edit) Replace(old []Entry, fresh Entry) (err error) {
	r, s := e.Root, replacement{e, old, fresh, 0}
	if r.Entries, err = s.within(r.Entries); err != nil {
		return err
	}
	if s.found < len(old) {
		return ErrOvertaken
	}
	if r.First.Serial == old[0].Serial {
		r.First = fresh
	}
	if fresh.Serial != old[0].Serial {
		r.Rewrites++
	}
	return nil
}

type replacement struct {
	*Edit
	old   []Entry
	fresh Entry
	// found counts the old objects met so far.
	found int
}

func (s *replacement) within(entries []Entry) (result []Entry, err error) {
	for _, entry := range entries {
		switch {
		case entry.End <= s.fresh.Start || entry.Start >= s.fresh.End:
			result = append(result, entry)
		case entry.Level > 0:
			if result, err = s.appendPage(result, entry); err != nil {
				return nil, err
			}
		case s.found == len(s.old) || entry.Serial != s.old[s.found].Serial:
			return nil, ErrOvertaken
		default:
			if s.found++; s.found == 1 {
				result = append(result, s.fresh)
			}
			if entry.Serial != s.fresh.Serial {
				s.Retire(entry.asGarbage())
			}
		}
	}
	return result, nil
}

// appendPage appends what becomes of a page.
func (s *replacement) appendPage(result []Entry, page Entry) ([]Entry, error) {
	children, err := s.Load(page)
	if err == nil {
		children, err = s.within(children)
	}
	if err != nil {
		return nil, err
	}
	if s.Retire(Garbage{Kind: Page, Serial: page.Serial}); len(children) == 0 {
		return result, nil
	}
	page, err = s.savePage(children, page.Level)
	return append(result, page), err
}
