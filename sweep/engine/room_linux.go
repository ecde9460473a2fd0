package engine

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/pqlab/pqlab/sweep/grid"
)

// room lets in only as many lanes as memory allows.
type room struct {
	free *semaphore.Weighted
	// servers holds an *ownServer for each pair of commands, whose responses no grid states.
	servers sync.Map
}

type ownServer struct {
	// met is closed once a request has shown a response's size, and largest is the most so far.
	met     chan struct{}
	meet    sync.Once
	mu      sync.Mutex
	largest int
}

func newRoom() *room { return &room{free: semaphore.NewWeighted(laneMemory)} }

// enter waits until a job fits. The first job with a user's server goes ahead of
// the others by one request.
func (r *room) enter(ctx context.Context, j Job) (leave func(), err error) {
	response := j.Profile.Response
	if server, known := r.serverOf(j.Profile); server != nil {
		if known {
			select {
			case <-server.met:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		server.mu.Lock()
		response = server.largest
		server.mu.Unlock()
	}
	need := footprint(j, response)
	return func() {
		r.learn(j.Profile, 0) // it may have failed before its first request
		r.free.Release(need)
	}, r.free.Acquire(ctx, need)
}

func (r *room) serverOf(p *grid.Profile) (server *ownServer, known bool) {
	if p.ServerCommand == nil {
		return nil, false
	}
	found, known := r.servers.LoadOrStore([2]string{p.ClientCommandName, p.ServerCommandName}, &ownServer{met: make(chan struct{})})
	return found.(*ownServer), known
}

// learn notes how much a request's server sent.
func (r *room) learn(p *grid.Profile, bytes int) {
	if server, _ := r.serverOf(p); server != nil {
		server.mu.Lock()
		defer server.mu.Unlock()
		server.largest = max(server.largest, bytes)
		server.meet.Do(func() { close(server.met) })
	}
}
