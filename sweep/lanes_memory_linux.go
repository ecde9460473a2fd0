package sweep

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/pqlab/pqlab/sweep/grid"
)

// room lets in only as many lanes as memory allows.
type room struct {
	free *semaphore.Weighted

	mu sync.Mutex
	// servers holds what has been learnt of users' servers, whose responses no grid states.
	servers map[commandPair]*ownServer
}

type commandPair struct{ client, server string }

type ownServer struct {
	// met is closed once a request has shown a response's size, and largest is the most so far.
	met     chan struct{}
	meet    func()
	largest int
}

func newRoom() *room {
	return &room{free: semaphore.NewWeighted(laneMemory), servers: map[commandPair]*ownServer{}}
}

// enter waits until a job fits. The first job with a user's server goes ahead of
// the others by one request.
func (r *room) enter(ctx context.Context, j job) (leave func(), err error) {
	if server, first := r.serverOf(j.profile); server != nil && !first {
		select {
		case <-server.met:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	need := footprint(j, r.response(j.profile))
	if err := r.free.Acquire(ctx, need); err != nil {
		return nil, err
	}
	return func() {
		r.learn(j.profile, 0) // it may have failed before its first request
		r.free.Release(need)
	}, nil
}

func (r *room) serverOf(p *grid.Profile) (server *ownServer, first bool) {
	if p.ServerCommand == nil {
		return nil, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := commandPair{p.ClientCommandName, p.ServerCommandName}
	if server = r.servers[key]; server != nil {
		return server, false
	}
	met := make(chan struct{})
	r.servers[key] = &ownServer{met: met, meet: sync.OnceFunc(func() { close(met) })}
	return r.servers[key], true
}

// learn notes how much a request's server sent.
func (r *room) learn(p *grid.Profile, bytes int) {
	if server, _ := r.serverOf(p); server != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		server.largest = max(server.largest, bytes)
		server.meet()
	}
}

// response is the size of a profile's response, as far as it is known.
func (r *room) response(p *grid.Profile) int {
	server, _ := r.serverOf(p)
	if server == nil {
		return p.Response
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return server.largest
}
