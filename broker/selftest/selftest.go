// Package selftest tries a disk and a bucket with everything that a node asks of them, and leaves nothing behind.
package selftest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"varve/objectstore"
)

const (
	// Prefix is where in the bucket the test writes.
	Prefix = "selftest/"
	// Timeout bounds a whole run. It outlasts the retries of one request to a store that does not answer.
	Timeout = 2 * stepTimeout
	// stepTimeout ends a step, and with it the run: a store that hangs would hang the others too.
	stepTimeout = 10 * time.Second
	// sampleBytes is too little to disturb a busy node, and enough to be written in the configured storage class.
	sampleBytes = 1 << 20
)

// Check is the outcome of one step.
type Check struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	// Problem is empty if the step passed.
	Problem string `json:"problem"`
}

type run struct {
	ctx    context.Context
	store  objectstore.Store
	folder string
	sample []byte
	checks []Check
}

// Run tries each folder and then the store. It goes on after a failure, so as to name every missing permission.
func Run(ctx context.Context, store objectstore.Store, dirs ...string) []Check {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	r := &run{ctx: ctx, store: store, folder: Prefix + rand.Text() + "/", sample: make([]byte, sampleBytes)}
	_, _ = rand.Read(r.sample) // It never fails.
	for _, dir := range dirs {
		r.step("disk: write, flush and read in "+dir, func(context.Context) error { return r.useDisk(dir) })
	}
	r.useStore()
	return r.checks
}

func (r *run) step(name string, do func(context.Context) error) (passed bool) {
	if r.ctx.Err() != nil {
		r.checks = append(r.checks, Check{Name: name, Problem: "not tried: the steps before it took all the time"})
		return false
	}
	ctx, cancel := context.WithTimeout(r.ctx, stepTimeout)
	defer cancel()
	began := time.Now()
	err := do(ctx)
	check := Check{Name: name, Seconds: time.Since(began).Seconds()}
	if err != nil {
		check.Problem = err.Error()
	}
	r.checks = append(r.checks, check)
	return err == nil
}

func (r *run) useDisk(dir string) error {
	file, err := os.CreateTemp(dir, ".selftest-")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	if _, err := file.Write(r.sample); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return sameBytes(io.NewSectionReader(file, 0, sampleBytes), r.sample)
}

func sameBytes(body io.Reader, want []byte) error {
	got, err := io.ReadAll(body)
	if err == nil && !bytes.Equal(got, want) {
		return errors.New("what was read is not what was written")
	}
	return err
}

func (r *run) useStore() {
	object, marker := r.folder+"object", r.folder+"marker"
	written := r.step("bucket: write", func(ctx context.Context) error {
		return r.store.Put(ctx, object, bytes.NewReader(r.sample), sampleBytes)
	})
	if written {
		r.step("bucket: read a range", func(ctx context.Context) error {
			const pos, length = 1000, 5000
			body, err := r.store.Get(ctx, object, pos, length)
			if err != nil {
				return err
			}
			defer body.Close()
			return sameBytes(body, r.sample[pos:pos+length])
		})
		r.step("bucket: write only if absent", func(ctx context.Context) error {
			if err := r.store.Create(ctx, marker, nil); err != nil {
				return err
			}
			return refused(r.store.Create(ctx, marker, nil), objectstore.ErrExists, "the store ignores conditions, so two clusters could both own it")
		})
	}
	r.step("bucket: tell a missing object", func(ctx context.Context) error {
		body, err := r.store.Get(ctx, r.folder+"missing", 0, 1)
		if err == nil {
			body.Close()
		}
		return refused(err, objectstore.ErrNotFound, "the store served an object that nobody wrote")
	})
	r.step("bucket: list", func(ctx context.Context) error {
		var listed bool
		for found, err := range r.store.List(ctx, r.folder, "") {
			if err != nil {
				return err
			}
			listed = listed || found.Name == object
		}
		if written && !listed {
			return errors.New("an object that was just written is not in the listing")
		}
		return nil
	})
	r.step("bucket: delete", func(ctx context.Context) error {
		err := r.store.Delete(ctx, object, marker)
		if err != nil && written {
			return fmt.Errorf("%w; remove %s yourself", err, r.folder)
		}
		return err
	})
}

// refused returns nil if err is want, and otherwise what is wrong.
func refused(err, want error, ifAccepted string) error {
	switch {
	case errors.Is(err, want):
		return nil
	case err == nil:
		return errors.New(ifAccepted)
	}
	return err
}
