package quorum

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/config"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/features"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/grpc"

	"varve/wire/kafka"
)

// Member is one member of the raft group.
type Member struct {
	Node kafka.NodeID `json:"node"`
	// ID is the member's identity in raft. A node gets a new one with each metadata folder.
	ID   uint64 `json:"id"`
	Name string `json:"name"`
	// Address is the host:port of its raft port.
	Address string `json:"address"`
	// Learner says that it is still catching up and does not vote.
	Learner bool `json:"learner"`

	url string
}

func newMember(id uint64, name string, peerURLs []string, learner bool) Member {
	member := Member{Node: kafka.NoNode, ID: id, Name: name, Learner: learner}
	number, _, _ := strings.Cut(name, "-")
	if node, err := strconv.ParseInt(number, 10, 32); err == nil {
		member.Node = kafka.NodeID(node)
	}
	if len(peerURLs) > 0 {
		member.url = peerURLs[0]
		_, member.Address, _ = strings.Cut(member.url, "://")
	}
	return member
}

func membersOf(members []*membership.Member) []Member {
	var list []Member
	for _, m := range members {
		list = append(list, newMember(uint64(m.ID), m.Name, m.PeerURLs, m.IsLearner))
	}
	return list
}

// server is this node's running member.
type server struct {
	*etcdserver.EtcdServer
	peers           http.Handler
	clients         *grpc.Server
	metadataAddress string
}

// startServer runs etcd on this node's own listeners. The members matter only if there is no raft state yet: they
// found a new group, or else they are the group that has just enrolled this node.
func (g *Group) startServer(name string, members []Member, found bool) error {
	listener, metadataAddress, err := g.config.listen(g.config.Metadata, "metadata")
	if err != nil {
		return err
	}
	eager := g.mayCampaignInReplay()
	etcd, err := g.newEtcd(name, metadataAddress, members, found)
	if err != nil {
		_ = listener.Close()
		return fmt.Errorf("cannot start the raft member in %s: %w", g.config.Dir, err)
	}
	etcd.Start()
	s := &server{
		EtcdServer: etcd, metadataAddress: metadataAddress,
		peers: etcdhttp.NewPeerHandler(g.etcdLogger, etcd), clients: v3rpc.Server(etcd, nil, nil),
	}
	g.tasks.Go(func() { _ = s.clients.Serve(listener) })
	g.server.Store(s)
	g.tasks.Go(func() { g.supervise(s, eager) })
	return g.dropCandidacy()
}

func (g *Group) newEtcd(name, metadataAddress string, members []Member, found bool) (etcd *etcdserver.EtcdServer, err error) {
	// etcd panics over some kinds of damage to its files.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if err := g.checkDatabase(); err != nil {
		return nil, err
	}
	peerURLs, err := types.NewURLs([]string{g.network.scheme + g.address})
	if err != nil {
		return nil, err
	}
	clientURLs, err := types.NewURLs([]string{g.network.scheme + metadataAddress})
	if err != nil {
		return nil, err
	}
	initial, err := g.initialCluster(members)
	if err != nil {
		return nil, err
	}
	return etcdserver.NewServer(config.ServerConfig{
		Name: name, DataDir: g.raftDir(), PeerURLs: peerURLs, ClientURLs: clientURLs, PeerTLSInfo: g.network.info,
		// The names hold the folders' tokens, so no other group gets this one's id or its members' ids.
		NewCluster: found, InitialPeerURLsMap: initial, InitialClusterToken: initial.String(),
		TickMs: tickMs, ElectionTicks: electionTicks, PreVote: true, MaxLearners: maxLearners,
		SnapshotCount: snapshotEntries, SnapshotCatchUpEntries: catchUpEntries, MaxSnapFiles: keptFiles, MaxWALFiles: keptFiles,
		AutoCompactionMode: "periodic", AutoCompactionRetention: history,
		QuotaBackendBytes: quotaBytes, BackendFreelistType: "hashmap",
		MaxTxnOps: maxTxnOps, MaxRequestBytes: maxRequestBytes, MaxConcurrentStreams: maxStreams,
		WarningApplyDuration: changeTimeout, WarningUnaryRequestDuration: changeTimeout,
		V2Deprecation: config.V2DeprDefault, ServerFeatureGate: features.NewDefaultServerFeatureGate(name, g.etcdLogger),
		Logger: g.etcdLogger,
	})
}

func (g *Group) initialCluster(members []Member) (initial types.URLsMap, err error) {
	initial = types.URLsMap{}
	for _, member := range members {
		if initial[member.Name], err = types.NewURLs([]string{g.network.scheme + member.Address}); err != nil {
			return nil, err
		}
	}
	return initial, nil
}

func (s *server) members() []Member { return membersOf(s.Cluster().Members()) }

func (s *server) votes() bool {
	self := s.Cluster().Member(s.MemberID())
	return self != nil && !self.IsLearner
}

func (s *server) leads() bool { return s.Leader() == s.MemberID() }

// leadIfAlone spares a group of one the election timeout. Until its log is applied it may know of no member at all,
// and raft will not campaign, so it has to keep asking.
func (s *server) leadIfAlone(ctx context.Context) {
	for len(s.members()) <= 1 && !s.leads() {
		s.campaign(ctx)
		select {
		case <-time.After(time.Millisecond):
		case <-s.StoppingNotify():
			return
		case <-ctx.Done():
			return
		}
	}
}

// campaign starts an election without waiting for a timeout, by the message with which a leader names its successor.
// Raft's rules for votes still decide the outcome.
func (s *server) campaign(ctx context.Context) {
	id := uint64(s.MemberID())
	_ = s.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &id, To: &id})
}
