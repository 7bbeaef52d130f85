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
	authority    *harness.Authority
	users        []string
}

// on makes a workload that uses the pair, and starts it if it is not running.
func (p *pair) on(name string, measure func(ctx context.Context, l *lab, p *pair) ([]row, error)) workload {
	p.users = append(p.users, name)
	return workload{name, func(ctx context.Context, l *lab) (rows []row, err error) {
		if p.lab == nil {
			err = p.start(ctx, l)
		}
		if err == nil {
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
	if p.authority, err = harness.NewAuthority(dir, "bench"); err != nil {
		return err
	}
	varveTLS, varveErr := p.tlsListener()
	kafkaTLS, kafkaErr := p.tlsListener()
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

func (p *pair) tlsListener() (*tlsListener, error) {
	address, err := harness.NewAddress()
	if err != nil {
		return nil, err
	}
	certificate, err := p.authority.Issue(harness.Identity{Name: address.Host, Hosts: []string{address.Host}})
	return &tlsListener{address: address.At(address.Kafka), keystore: certificate.Keystore}, err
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
