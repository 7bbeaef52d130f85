package harness

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Settings are broker or topic settings by name.
type Settings = map[string]string

// Options say how a node is started. The zero value is a plain `varve serve`.
type Options struct {
	Verb     string   // "replay" for a replay broker; empty for serve
	Store    string   // --store; empty for the default
	Settings Settings // one --set each
	Flags    []string // further arguments
	Env      []string // NAME=VALUE, added to [Environ]
	// Wrapper is a command that becomes varve under the same process id, such as `ip netns exec NAME` or `strace -D`.
	Wrapper []string
	// Security is nil for a node that lets anybody in.
	Security *Security
}

// Node is one `varve serve`, through any number of restarts. Its fields may be changed while it is stopped.
// It is not safe to start it from one goroutine while another uses it.
type Node struct {
	*Process // the latest run; nil before the first
	Options
	ID      int32
	Address Address
	DataDir string
	// Certificate and PeerCertificate are issued when a node with TLS first starts.
	Certificate, PeerCertificate Certificate

	binary  string
	logFile string
}

// NewNode prepares a node with an address of its own, whose data folder and log are inside dir. It does not start it.
func NewNode(binary, dir string, options Options) (*Node, error) {
	address, err := NewAddress()
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	settings := Settings{}
	maps.Copy(settings, options.Settings)
	options.Settings = settings
	return &Node{
		Options: options, ID: 1, Address: address, DataDir: filepath.Join(dir, "data"),
		binary: binary, logFile: filepath.Join(dir, "output.txt"),
	}, os.MkdirAll(dir, 0o755)
}

// Broker is the HOST:PORT for Kafka clients.
func (n *Node) Broker() string { return n.Address.At(n.Address.Kafka) }

// URL is the address of an HTTP route, such as "/metrics".
func (n *Node) URL(route string) string {
	scheme := "http://"
	if n.Security.usesTLS() {
		scheme = "https://"
	}
	return scheme + n.Address.At(n.Address.HTTP) + route
}

// Start runs the node, for the first time or again, and returns once it is ready.
func (n *Node) Start() error {
	if err := n.Launch(); err != nil {
		return err
	}
	return n.AwaitReady()
}

// Launch runs the node without waiting for it.
func (n *Node) Launch() error {
	if n.Process != nil && n.Running() {
		return fmt.Errorf("node %d is already running", n.ID)
	}
	argv := slices.Concat(n.Wrapper, []string{n.binary, cmp.Or(n.Verb, "serve"), "--data-dir", n.DataDir}, n.Address.flags())
	if n.Store != "" {
		argv = append(argv, "--store", n.Store)
	}
	settings, env, err := n.secure()
	if err != nil {
		return err
	}
	maps.Copy(settings, n.Settings)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		argv = append(argv, "--set", name+"="+settings[name])
	}
	process, err := spawnLogged(append(argv, n.Flags...), append(env, n.Env...), n.logFile)
	if err != nil {
		return err
	}
	n.Process = process
	return nil
}

// AwaitReady waits for /readyz. Its error ends with the node's log.
func (n *Node) AwaitReady() error {
	if err := n.awaitOK(n.URL("/readyz"), n.Security); err != nil {
		return fmt.Errorf("node %d: %w\n%s", n.ID, err, n.Log())
	}
	return nil
}

// Restart stops the node cleanly and starts it again.
func (n *Node) Restart() error {
	if err := n.Stop(); err != nil {
		return fmt.Errorf("stopping node %d: %w", n.ID, err)
	}
	return n.Start()
}

// Close kills the node if it runs. Its files stay.
func (n *Node) Close() {
	if n.Process != nil {
		n.Kill()
	}
}

// Log is everything that the node has printed, in all its runs.
func (n *Node) Log() string { return readLog(n.logFile) }

func readLog(file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Segments returns the size of each local segment file, by path.
func (n *Node) Segments() map[string]int64 {
	sizes := Files(n.DataDir)
	maps.DeleteFunc(sizes, func(path string, _ int64) bool { return !strings.HasSuffix(path, ".log") })
	return sizes
}

// Files returns the size of each file below dir, by path. A running node removes files at any time, so what cannot be
// read counts as gone.
func Files(dir string) map[string]int64 {
	sizes := map[string]int64{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				sizes[path] = info.Size()
			}
		}
		return nil
	})
	return sizes
}
