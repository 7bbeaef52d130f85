package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"strconv"
)

// Address is where a node listens.
type Address struct {
	Host                                           string
	Kafka, HTTP, View, Replication, Raft, Metadata int
}

// AddressOn is host with Varve's default ports.
func AddressOn(host string) Address {
	return Address{Host: host, Kafka: 9092, HTTP: 9644, View: 9379, Replication: 9645, Raft: 9646, Metadata: 9647}
}

// NewAddress returns a loopback address that nothing else uses: on Linux one of sixteen million hosts, and on macOS,
// which has only 127.0.0.1, free ports.
func NewAddress() (Address, error) {
	if runtime.GOOS == "linux" {
		return AddressOn(fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))), nil
	}
	a := Address{Host: "127.0.0.1"}
	for _, port := range []*int{&a.Kafka, &a.HTTP, &a.View, &a.Replication, &a.Raft, &a.Metadata} {
		listener, err := net.Listen("tcp", a.At(0))
		if err != nil {
			return Address{}, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return a, nil
}

// At joins the host and a port.
func (a Address) At(port int) string { return net.JoinHostPort(a.Host, strconv.Itoa(port)) }

// flags makes a node listen at the address.
func (a Address) flags() []string {
	flags := []string{"--bind", a.Host}
	if a == AddressOn(a.Host) {
		return flags
	}
	for name, port := range map[string]int{
		"kafka": a.Kafka, "http": a.HTTP, "view": a.View,
		"peer.replication": a.Replication, "peer.raft": a.Raft, "peer.metadata": a.Metadata,
	} {
		flags = append(flags, "--set", fmt.Sprintf("varve.%s.port=%d", name, port))
	}
	return flags
}
