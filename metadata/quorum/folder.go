package quorum

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.uber.org/zap"

	"varve/wire/kafka"
)

// etcd offers no other way to set it.
func init() { wal.SegmentSizeBytes = walSegmentBytes }

func (g *Group) raftDir() string { return filepath.Join(g.config.Dir, "raft") }

func (g *Group) hasRaftState() bool { return wal.Exist(datadir.ToWALDir(g.raftDir())) }

// discardStillborn removes what a crash leaves between the creation of the raft log and its first entry. Such a
// member has never voted, and does not know its group.
func (g *Group) discardStillborn() error {
	if !g.hasRaftState() {
		return nil
	}
	if state, err := wal.Verify(zap.NewNop(), datadir.ToWALDir(g.raftDir()), &walpb.Snapshot{}); err == nil && state.GetTerm() == 0 {
		return g.discardRaftState()
	}
	return nil
}

// mayCampaignInReplay reports whether replaying the log trims no entry that follows the last snapshot. etcd trims
// before raft has learnt what was applied, and raft panics if it is made to campaign in between.
func (g *Group) mayCampaignInReplay() bool {
	if !g.hasRaftState() {
		return true
	}
	dir := datadir.ToWALDir(g.raftDir())
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil || len(snapshots) == 0 {
		return false
	}
	last := snapshots[len(snapshots)-1]
	state, err := wal.Verify(zap.NewNop(), dir, last)
	if last.GetIndex() == 0 {
		return err == nil && state.GetCommit() <= snapshotEntries
	}
	return err == nil && state.GetCommit() <= last.GetIndex()+catchUpEntries
}

// checkDatabase finds damage over which etcd would panic in a goroutine of its own. It also gives the members'
// addresses this node's scheme: after TLS was turned on, etcd could reach no quorum with which to change them.
func (g *Group) checkDatabase() error {
	if !g.hasRaftState() {
		return nil
	}
	db, err := bbolt.Open(datadir.ToBackendFileName(g.raftDir()), 0o600, &bbolt.Options{Timeout: askTimeout, NoFreelistSync: true})
	if err != nil {
		return fmt.Errorf("its database: %w", err)
	}
	return errors.Join(respellMembers(db, g.network.scheme), db.Close())
}

func respellMembers(db *bbolt.DB, scheme string) error {
	tx, err := db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // which does nothing after a commit
	members := tx.Bucket(schema.Members.Name())
	if members == nil {
		return nil
	}
	respell, changed := strings.NewReplacer(`"http://`, `"`+scheme, `"https://`, `"`+scheme), map[string]string{}
	err = members.ForEach(func(id, member []byte) error {
		if respelt := respell.Replace(string(member)); respelt != string(member) {
			changed[string(id)] = respelt
		}
		return nil
	})
	for id, member := range changed {
		err = errors.Join(err, members.Put([]byte(id), []byte(member)))
	}
	if err != nil || len(changed) == 0 {
		return err
	}
	return tx.Commit()
}

// discardRaftState renames first, so that a crash leaves all of the state or none.
func (g *Group) discardRaftState() error {
	discarded := g.raftDir() + ".removed"
	if err := os.RemoveAll(discarded); err != nil {
		return err
	}
	if err := os.Rename(g.raftDir(), discarded); err != nil {
		return err
	}
	return os.RemoveAll(discarded)
}

func (g *Group) groupFile() string { return filepath.Join(g.config.Dir, "group") }

// leave first notes where the group is, so that a founder whose flags name only itself never founds another.
func (g *Group) leave(members []Member) error {
	if err := writeFile(g.groupFile(), strings.Join(addressesOf(members), "\n")); err != nil {
		return err
	}
	return g.discardRaftState()
}

// recallGroup reports whether this node has left a group.
func (g *Group) recallGroup() (bool, error) {
	addresses, err := os.ReadFile(g.groupFile())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.known = strings.Fields(string(addresses))
	return true, err
}

func writeFile(path, text string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Sync(), file.Close(), syncFolder(filepath.Dir(path)))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// memberName joins a node's id to a token that is new with each metadata folder.
func memberName(node kafka.NodeID, token string) string { return strconv.Itoa(int(node)) + "-" + token }

// The member's name is kept in the candidate file until raft state exists, and in the member file from then on.
func (g *Group) candidateFile() string { return filepath.Join(g.config.Dir, "candidate") }
func (g *Group) memberFile() string    { return filepath.Join(g.config.Dir, "member") }

// standAsCandidate keeps the name of an earlier attempt, since others may have founded the group with it.
func (g *Group) standAsCandidate() (string, error) {
	stored, err := os.ReadFile(g.candidateFile())
	name := string(stored)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !strings.HasPrefix(name, memberName(g.config.Node, "")) {
		name, err = g.newName()
	}
	g.candidate.Store(&name)
	return name, err
}

func (g *Group) newName() (string, error) {
	name := memberName(g.config.Node, rand.Text())
	return name, writeFile(g.candidateFile(), name)
}

// dropCandidacy makes sure that the name is never used with other raft state than what exists now.
func (g *Group) dropCandidacy() error {
	g.candidate.Store(nil)
	err := os.Rename(g.candidateFile(), g.memberFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, syncFolder(g.config.Dir))
}

func (g *Group) storedName() (string, error) {
	if err := g.dropCandidacy(); err != nil {
		return "", err
	}
	name, err := os.ReadFile(g.memberFile())
	if err != nil {
		return "", fmt.Errorf("the metadata folder is incomplete: %w", err)
	}
	if owner := newMember(0, string(name), nil, false).Node; owner != g.config.Node {
		return "", fmt.Errorf("the metadata in %s belongs to node %d, and this is node %d: correct --node-id or the folder",
			g.config.Dir, owner, g.config.Node)
	}
	return string(name), nil
}
