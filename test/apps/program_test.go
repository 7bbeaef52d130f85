//go:build outside

package apps

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

// jvmPatience bounds a wait that may include the start of a JVM on a busy machine.
const jvmPatience = 5 * harness.Patience

// program is a Java program that takes a properties file, through any number of restarts.
type program struct {
	*harness.Process // the latest run

	t         *testing.T
	dir       string
	mainClass string
	jvmFlags  []string
	runs      int
}

func startProgram(t *testing.T, mainClass, properties string, jvmFlags ...string) *program {
	p := &program{t: t, dir: t.ArtifactDir(), mainClass: mainClass, jvmFlags: jvmFlags}
	p.jvmFlags = append(p.jvmFlags, "-Djava.io.tmpdir="+t.TempDir()) // a killed JVM leaves its native libraries there
	require.NoError(t, os.WriteFile(p.propertiesFile(), []byte(properties), 0o644))
	p.start()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			log := p.log()
			t.Logf("the log of run %d of %s ends:\n%s", p.runs, mainClass, log[max(0, len(log)-8000):])
		}
	})
	return p
}

func (p *program) propertiesFile() string { return filepath.Join(p.dir, "settings.properties") }

func (p *program) logFile() string { return filepath.Join(p.dir, fmt.Sprintf("run%d.txt", p.runs)) }

func (p *program) start() {
	p.runs++
	log, err := os.Create(p.logFile())
	require.NoError(p.t, err)
	defer log.Close()
	argv := fixture.Java(p.t, slices.Concat(p.jvmFlags, []string{p.mainClass, p.propertiesFile()})...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = harness.Environ(), log, log
	p.Process, err = harness.Spawn(cmd)
	require.NoError(p.t, err)
}

// log is what the latest run has printed.
func (p *program) log() string {
	text, err := os.ReadFile(p.logFile())
	require.NoError(p.t, err)
	return string(text)
}

// await is [fixture.Eventually] for something that the program brings about. It fails at once if the program ends.
func (p *program) await(what string, check func(t require.TestingT)) {
	p.t.Helper()
	began := time.Now()
	require.EventuallyWithT(p.t, func(c *assert.CollectT) {
		if p.Running() {
			check(c)
		}
	}, jvmPatience, 100*time.Millisecond, "waiting until %s", what)
	require.True(p.t, p.Running(), "%s ended before %s", p.mainClass, what)
	p.t.Logf("%5.1f s until %s", time.Since(began).Seconds(), what)
}

func properties(settings harness.Settings) string {
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	return text.String()
}
