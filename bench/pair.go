package main

import (
	"context"
	"errors"
	"slices"

	"varve/test/harness"
)

// pair is a warm node of each contender. Workloads that follow one another share it, because warming a JVM is slow.
type pair struct {
	// lab owns the processes, which outlive a workload's own lab.
	lab          *lab
	varve, kafka *contender
	users        []string
	unstartable  error
}

// on makes a workload that uses the pair, and starts it if it is not running.
func (p *pair) on(name string, measure func(ctx context.Context, l *lab, p *pair) ([]row, error)) workload {
	p.users = append(p.users, name)
	return workload{name, func(ctx context.Context, l *lab) (rows []row, err error) {
		if p.lab == nil && p.unstartable == nil {
			p.unstartable = p.start(ctx, l)
		}
		if err = p.unstartable; err == nil {
			rows, err = measure(ctx, l, p)
		}
		if err != nil {
			p.stop() // it may hold a topic
		}
		return rows, err
	}}
}

func (p *pair) start(ctx context.Context, like *lab) error {
	p.lab = &lab{binary: like.binary, dir: like.dir, quick: like.quick}
	dir, err := p.lab.newFolder()
	if err != nil {
		return err
	}
	security, err := harness.NewSecurity(dir, harness.TLS)
	if err != nil {
		return err
	}
	varveTLS, varveErr := newTLSListener(security)
	kafkaTLS, kafkaErr := newTLSListener(security)
	if err := errors.Join(varveErr, kafkaErr); err != nil {
		return err
	}
	if p.kafka, err = p.lab.startKafka(ctx, 1, kafkaTLS); err != nil {
		return err
	}
	if p.varve, err = p.lab.startVarve(1, varveTLS); err != nil {
		return err
	}
	return errors.Join(p.lab.warmUp(ctx, p.kafka), p.lab.warmUp(ctx, p.varve))
}

func (p *pair) stopUnlessFor(workload string) {
	if !slices.Contains(p.users, workload) {
		p.stop()
	}
}

func (p *pair) stop() {
	if p.lab != nil {
		p.lab.clear()
		p.lab = nil
	}
}
