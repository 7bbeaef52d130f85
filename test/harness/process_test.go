package harness

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The test runs itself as the parent. Its frozen child holds the pipe open for as long as it exists.
func TestAChildDiesWithAKilledParent(t *testing.T) {
	const asParent = "HARNESS_TEST_PARENT"
	if os.Getenv(asParent) != "" {
		cmd := exec.Command("sleep", "600")
		cmd.Stdout = os.Stdout
		child, err := Spawn(cmd)
		require.NoError(t, err)
		require.NoError(t, child.Freeze())
		fmt.Println("spawned")
		require.NoError(t, child.Wait(t.Context()))
		return
	}

	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	require.NoError(t, output.SetReadDeadline(time.Now().Add(Patience)))
	cmd := exec.Command(os.Args[0], "-test.run", t.Name())
	cmd.Env, cmd.Stdout = append(os.Environ(), asParent+"=1"), input
	parent, err := Spawn(cmd)
	require.NoError(t, err)
	require.NoError(t, input.Close())
	line, err := bufio.NewReader(output).ReadString('\n')
	parent.Kill()
	require.NoError(t, err)
	require.Equal(t, "spawned\n", line)

	_, err = io.ReadAll(output)
	require.NoError(t, err, "the child outlived its parent")
}
