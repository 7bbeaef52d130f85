// Package network gives each node a Linux network namespace, joins them by a bridge, and drops packets between them.
// The bridge is in a namespace of the test's own, which has no way out, so the machine's interfaces, routes and
// firewall are never touched. It needs root, util-linux, iproute2 and nftables.
package network

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// Outside is the address of the test itself. It and the hosts' are in a range that is set aside for documentation.
const Outside = subnet + "254"

const (
	subnet = "192.0.2."
	bridge = "switch"
	// isolatedVariable marks the process that Isolate started.
	isolatedVariable = "VARVE_TEST_ISOLATED"
)

// Isolate starts the program afresh in new network, mount and process namespaces, and returns nil only there. However
// that process ends, the kernel then ends its children and removes all that [New] made.
func Isolate() error {
	if os.Getenv(isolatedVariable) != "" {
		return nil
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	// iproute2 keeps the names of namespaces under /run.
	return syscall.Exec(unshare, slices.Concat([]string{"unshare", "--net", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", `mount -t tmpfs tmpfs /run && exec "$@"`, "sh"}, os.Args), append(os.Environ(), isolatedVariable+"=1"))
}

// Network is some hosts, numbered from 1, that reach each other and [Outside].
type Network struct {
	hosts, cuts int
}

// New builds a network. It refuses to if this process has one already, as it has before [Isolate].
func New(hosts int) (*Network, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	if os.Getenv(isolatedVariable) == "" || len(addresses) > 0 {
		return nil, fmt.Errorf("this process is not in an empty network namespace of its own; it has the addresses %v", addresses)
	}
	script := fmt.Sprintf("link set lo up\nlink add name %[1]s type bridge\naddress add %[2]s/24 dev %[1]s\nlink set %[1]s up\n", bridge, Outside)
	if err := run(script, "ip", "-batch", "-"); err != nil {
		return nil, err
	}
	for host := 1; host <= hosts; host++ {
		name := nameOf(host)
		script := fmt.Sprintf("netns add %[1]s\nlink add name %[1]s type veth peer name eth0 netns %[1]s\nlink set %[1]s master %[2]s up\n", name, bridge)
		if err := run(script, "ip", "-batch", "-"); err != nil {
			return nil, err
		}
		script = fmt.Sprintf("link set lo up\naddress add %s/24 dev eth0\nlink set eth0 up\n", Address(host))
		if err := run(script, "ip", "-netns", name, "-batch", "-"); err != nil {
			return nil, err
		}
	}
	return &Network{hosts: hosts}, nil
}

func nameOf(host int) string { return fmt.Sprintf("host%d", host) }

// Address is a host's IP address.
func Address(host int) string { return fmt.Sprint(subnet, host) }

// Wrapper is a command that becomes its arguments, run on a host.
func Wrapper(host int) []string { return []string{"ip", "netns", "exec", nameOf(host)} }

// Flow is the packets from one address to another: all of them, or with a Port those to that TCP port.
type Flow struct {
	From, To string
	Port     int
}

// Cut silently drops some flows until mend is called. Cuts may overlap.
func (n *Network) Cut(flows ...Flow) (mend func() error, err error) {
	n.cuts++
	table := fmt.Sprintf("bridge cut%d", n.cuts)
	var script strings.Builder
	fmt.Fprintf(&script, "add table %s\n", table)
	for _, hook := range []string{"input", "forward", "output"} {
		fmt.Fprintf(&script, "add chain %s on_%s { type filter hook %[2]s priority 0; }\n", table, hook)
		for _, flow := range flows {
			fmt.Fprintf(&script, "add rule %s on_%s ip saddr %s ip daddr %s", table, hook, flow.From, flow.To)
			if flow.Port != 0 {
				fmt.Fprintf(&script, " tcp dport %d", flow.Port)
			}
			script.WriteString(" drop\n")
		}
	}
	return func() error { return run("delete table "+table, "nft", "-f", "-") }, run(script.String(), "nft", "-f", "-")
}

// Close leaves the namespace ready for another [New].
func (n *Network) Close() error {
	var script strings.Builder
	for host := 1; host <= n.hosts; host++ {
		fmt.Fprintf(&script, "link delete %[1]s\nnetns delete %[1]s\n", nameOf(host))
	}
	fmt.Fprintf(&script, "link delete %s\naddress flush dev lo\nlink set lo down\n", bridge)
	return errors.Join(run("flush ruleset", "nft", "-f", "-"), run(script.String(), "ip", "-batch", "-"))
}

func run(script string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(script + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, out)
	}
	return nil
}
