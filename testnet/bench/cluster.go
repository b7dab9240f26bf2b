package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"time"
)

// cluster is three processes on loopback. A rival is written to at its leader.
type cluster interface {
	put(pair) error
	// dial returns a put that has a connection of its own.
	dial() func(pair) error
	// settled returns nil once all three hold n keys.
	settled(n int) error
	// contents reads every key from a process other than the one written to.
	contents() map[string][]byte
	// watch calls seen with each key that is put, from such a process, until ctx ends.
	watch(ctx context.Context, seen func(key string))
	stop()
}

const clusterSize = 3

func (b *bench) clusters() {
	for _, c := range []struct {
		name  string
		start func(dir string) cluster
	}{
		{"etcd", b.startEtcd},
		{"NATS", b.startNATS},
		{"Plait", func(dir string) cluster { return b.startPlait(dir, 0) }},
		{"Plait/confirmed", func(dir string) cluster { return b.startPlait(dir, 1) }},
	} {
		b.timeCluster(c.name, c.start)
	}
}

func (b *bench) timeCluster(name string, start func(dir string) cluster) {
	dir, remove := b.dir()
	defer remove()
	c := start(dir)
	defer c.stop()
	var all []pair
	rate := func(clients, n int, put func(pair) error) float64 {
		pairs := randomPairs(n)
		all = append(all, pairs...)
		return float64(n) / seconds(func() {
			share(clients, pairs, put)
			b.await(func() error { return c.settled(len(all)) })
		})
	}
	rate(64, 1000, c.put) // Opens the connections.
	pairs := randomPairs(500)
	all = append(all, pairs...)
	delays := b.watchDelays(c, pairs)
	b.record(name+"/p50", delays[len(delays)/2].Seconds()*1000)
	b.record(name+"/p99", delays[len(delays)*99/100].Seconds()*1000)
	b.record(name+"/1", rate(1, 4000, c.put))
	b.record(name+"/64", rate(64, 40_000, c.put))
	idle := make(chan func(pair) error, 64)
	for range cap(idle) {
		idle <- c.dial()
	}
	b.record(name+"/64/apart", rate(cap(idle), 15_000, func(p pair) error {
		put := <-idle
		defer func() { idle <- put }()
		return put(p)
	}))
	allMatch(all, c.contents())
}

// watchDelays writes 100 pairs a second, and returns the sorted times from the
// start of each write until the watcher heard of it.
func (b *bench) watchDelays(c cluster, pairs []pair) (delays []time.Duration) {
	type sighting struct {
		key string
		at  time.Time
	}
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	sightings := make(chan sighting, len(pairs))
	c.watch(ctx, func(key string) { sightings <- sighting{key, time.Now()} })
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	began := map[string]time.Time{}
	for _, p := range pairs {
		<-tick.C
		began[p.key] = time.Now()
		check(c.put(p))
	}
	for len(began) > 0 {
		select {
		case s := <-sightings:
			if start, ok := began[s.key]; ok {
				delays = append(delays, s.at.Sub(start))
				delete(began, s.key)
			}
		case <-ctx.Done():
			check(fmt.Errorf("the watcher missed %d writes: %w", len(began), ctx.Err()))
		}
	}
	slices.Sort(delays)
	return delays
}

// servers is a rival's processes.
type servers []*exec.Cmd

func (s *servers) start(program, logPath string, args ...string) {
	log := must(os.Create(logPath))
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	check(cmd.Start())
	*s = append(*s, cmd)
}

func (s *servers) kill() {
	for _, cmd := range *s {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// unlessStarted, deferred, stops a cluster whose start has failed.
func unlessStarted(started *cluster, stop func()) {
	if *started == nil {
		stop()
	}
}

func freeAddresses(n int) (addresses []string) {
	for range n {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		defer l.Close()
		addresses = append(addresses, l.Addr().String())
	}
	return addresses
}
