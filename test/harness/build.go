package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Root returns the folder of the module that holds the working directory.
func Root() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	file := strings.TrimSpace(string(out))
	if filepath.Base(file) != "go.mod" {
		return "", errors.New("the working directory is outside Varve's source tree")
	}
	return filepath.Dir(file), nil
}

// Build brings the varve binary up to date and returns its path. Every caller in a source tree shares one file, so only
// the first pays for linking.
func Build() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	if err := visitSources(root); err != nil {
		return "", err
	}
	dir := filepath.Join(root, "test", ".build")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	binary := filepath.Join(dir, "varve")
	build := exec.Command("go", "build", "-ldflags=-w", "-o", binary, "./cmd/varve")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build ./cmd/varve: %w\n%s", err, out)
	}
	return binary, nil
}

// visitSources lists every source folder. The go command keys its cache of test results by the folders that a test
// opened; without this it would replay an old pass after the broker, which the tests do not import, had changed.
func visitSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}

// Tool returns the path of something that .ci/install puts in the tools folder, such as "minio/bin/minio". The folder is
// $VARVE_TOOLS, or else varve-tools in $XDG_CACHE_HOME or ~/.cache.
func Tool(name string) (string, error) {
	dir := os.Getenv("VARVE_TOOLS")
	if dir == "" {
		cache := os.Getenv("XDG_CACHE_HOME")
		if cache == "" {
			cache = filepath.Join(os.Getenv("HOME"), ".cache")
		}
		dir = filepath.Join(cache, "varve-tools")
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; run .ci/install", err)
	}
	return path, nil
}
