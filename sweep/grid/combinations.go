package grid

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// places holds where each key's current value was typed.
type places map[string]tree.Place

// culprit picks one of two values that clash. A flag is the more recent change.
func (at places) culprit(first, second string) tree.Place {
	if at[second].Flag && !at[first].Flag {
		return at[second]
	}
	return at[first]
}

// refuseImpossible rejects values that are each valid but cannot run together.
func (g *Grid) refuseImpossible(p Profile, at places) error {
	if err := cmp.Or(refuseOverQUIC(p, at), refusePath(p, at), refuseOwn(p, at), refuseRollout(p, at)); err != nil {
		return err
	}
	switch {
	case p.Layout == "direct" && p.Link == "builtin":
		return at.culprit("layout", "link").Errorf("layout direct has no place between the hosts for link builtin; use link netem, or layout routed")
	case len(p.Drops) > 0 && p.Link == "netem":
		return at.culprit("drop", "link").Errorf("link netem cannot drop a chosen packet; use link builtin or auto")
	case len(p.Drops) > 0 && p.Layout == "direct":
		return at.culprit("drop", "layout").Errorf("layout direct needs netem, which cannot drop a chosen packet; use layout routed")
	case time.Duration(p.roundTrips())*p.RTT >= g.Timeout:
		return at.culprit("rtt", "timeout").Errorf("a request takes %s round trips, %v at rtt %v, and the timeout is %v; raise timeout or lower rtt",
			map[int]string{2: "two", 3: "three"}[p.roundTrips()], time.Duration(p.roundTrips())*p.RTT, p.RTT, g.Timeout)
	case p.Response > 0 && p.leastRequestTime() >= g.Timeout:
		return g.refuseResponse(p, at)
	case p.Session != "fresh" && p.Client != "persistent":
		return at.culprit("session", "client").Errorf("session %s needs a client that outlives a request; use client persistent, or exclude the combination", p.on("session"))
	case p.Session != "fresh" && p.Response == axis.NoResponse:
		return at.culprit("session", "response").Errorf("session %s needs a request, and response none sends none; use response page or a size, or exclude the combination", p.on("session"))
	case p.Workers > 0 && p.Rate > 0:
		return at.culprit("rate", "workers").Errorf("workers and rate each decide when a request starts; keep one, or exclude the combination")
	case p.Workers > 0:
		return g.refuseUnderLoad(p, "workers", at)
	case p.Rate > 0:
		return g.refuseUnderLoad(p, "rate", at)
	}
	return nil
}

// refuseResponse rejects a response that would time out in every request.
func (g *Grid) refuseResponse(p Profile, at places) error {
	least := p.leastRequestTime()
	remedy := fmt.Sprintf("raise timeout to %v or more, lower response, or exclude the combination", (2*least).Truncate(time.Second)+time.Second)
	if _, err := value.Timeout.Parse((2*least + time.Second).Truncate(time.Second).String()); err != nil {
		remedy = "lower response, give it a faster path, or exclude the combination"
	}
	return at.culprit("response", "timeout").Errorf("a response of %d bytes takes at least %v on this path, and the timeout is %v; %s",
		p.Response, least.Round(time.Millisecond), g.Timeout, remedy)
}

// refuseUnderLoad rejects what concurrent requests cannot do. load is workers or rate.
func (g *Grid) refuseUnderLoad(p Profile, load string, at places) error {
	switch {
	case p.Session != "fresh" && p.Session != "resumed":
		return at.culprit(load, "session").Errorf("%s cannot run with session %s; use session fresh or resumed, or exclude the combination", load, p.Session)
	case len(p.Drops) > 0:
		return at.culprit(load, "drop").Errorf("%s overlaps requests, and drop counts the packets of one at a time; use loss, or exclude the combination", load)
	case p.Primitive != "":
		return at.culprit(load, "primitive").Errorf("primitive %s sends no requests for %s to start; use primitive none, or exclude the combination", p.Primitive, load)
	case g.Batch > maxLoadBatch:
		return at.culprit("batch", load).Errorf("with %s a batch holds at most %d requests; lower batch", load, maxLoadBatch)
	}
	if _, typed := at["batch"]; !typed {
		return nil
	}
	// Even at its default, a batch that is typed makes another plan of a load.
	g.canonical["batch"] = strconv.Itoa(g.Batch)
	switch last := g.Requests - (g.Batches()-1)*g.Batch; {
	case g.Batches() == 1:
	case last < p.Workers:
		return at["batch"].Errorf("batch %d leaves a batch of %d requests, which cannot keep %d workers busy; leave batch out, or make it a divisor of requests that is at least workers",
			g.Batch, last, p.Workers)
	case float64(g.Batch) < p.Rate*float64(p.roundTrips())*p.RTT.Seconds():
		return at["batch"].Errorf("at rate %s a batch of %d has all started before its first request can end, so the load never builds up; leave batch out, or raise it",
			p.on("rate"), g.Batch)
	}
	return nil
}

// CheckWorkers rejects the profiles that have too few requests to reach their workers. It is
// for those chosen to run, so that a short run can take a slice of a grid that has many workers.
func (g *Grid) CheckWorkers(profiles []Profile) error {
	var workers, requests int
	for _, p := range profiles {
		if p.Workers > max(workers, g.as(p).Requests) {
			workers, requests = p.Workers, g.as(p).Requests
		}
	}
	if workers == 0 {
		return nil
	}
	return tree.Place{Source: g.Name}.Errorf("requests %d cannot keep %d workers busy; raise requests to %d or more, or lower workers", requests, workers, 3*workers)
}

// minIPv6MTU is the least that an IPv6 path may carry (RFC 8200, section 5).
const minIPv6MTU = 1280

// refusePath rejects a path that no link can build, or that the chosen one cannot.
func refusePath(p Profile, at places) error {
	config := p.LabConfig()
	delay := min(config.ToServer.Delay, config.ToClient.Delay)
	loss := max(config.ToServer.Loss, config.ToClient.Loss)
	switch reason := config.NeedsBuiltin(); {
	case p.PathMTU > p.MTU:
		return at.culprit("path_mtu", "mtu").Errorf("path_mtu %d is above the hosts' mtu of %d; lower path_mtu, raise mtu, or exclude the combination", p.PathMTU, p.MTU)
	case p.IPv6 && p.MTU < minIPv6MTU:
		return at.culprit("mtu", "ip").Errorf("IPv6 needs an mtu of at least %d, not %d; raise it, use ip 4, or exclude the combination", minIPv6MTU, p.MTU)
	case p.IPv6 && p.PathMTU != 0 && p.PathMTU < minIPv6MTU:
		return at.culprit("path_mtu", "ip").Errorf("IPv6 needs a path_mtu of at least %d, not %d; raise it, use ip 4, or exclude the combination", minIPv6MTU, p.PathMTU)
	case delay < 0:
		return at.culprit("uplink_delay", "rtt").Errorf("uplink_delay %v is a part of rtt, which is only %v; lower it, or raise rtt", config.ToServer.Delay, p.RTT)
	case p.Jitter > delay:
		return at.culprit("jitter", "rtt").Errorf("jitter %v is more than the one-way delay of %v that it varies; lower it, raise rtt, or exclude the combination", p.Jitter, delay)
	case p.Reorder > 0 && delay == 0:
		return at.culprit("reorder", "rtt").Errorf("reorder lets packets skip the delay, and one direction has none; raise rtt, or exclude the combination")
	case p.Burst > 1 && loss > p.Burst/(p.Burst+1):
		return at.culprit("burst", "loss").Errorf("runs of %s losses with a delivery between them cannot add up to %s%% loss; raise burst, or lower the loss", p.on("burst"), value.Percent.Format(loss))
	case p.Layout == lab.Direct && (p.PathMTU != 0 || p.Clamp):
		return at["layout"].Errorf("layout direct has no hop between the hosts for path_mtu or clamp; use layout routed, or exclude the combination")
	case reason != "" && p.Link == lab.Netem:
		return at["link"].Errorf("link netem cannot run this path (%s); use link builtin or auto, or exclude the combination", reason)
	case reason != "" && p.Layout == lab.Direct:
		return at["layout"].Errorf("layout direct needs netem, which cannot run this path (%s); use layout routed, or exclude the combination", reason)
	}
	return nil
}

// refuseOwn rejects what pqlab cannot arrange with the user's own programs or certificates.
func refuseOwn(p Profile, at places) error {
	client, server, files := p.ClientCommand != nil, p.ServerCommand != nil, p.Files != Files{}
	if p.Client == axis.CommandClient && !client {
		return at["client"].Errorf("client command needs a program; give its arguments under client_command in a grid")
	}
	own := "server_command"
	if client {
		own = "client_command"
	}
	for _, clash := range []struct {
		found    bool
		key, own string
	}{
		{client && p.Client == "persistent", "client", "client_command"},
		{client && p.ClientStack != value.Same, "client_stack", "client_command"},
		{client && p.Workers > 0, "workers", "client_command"},
		{client && p.Rate > 0, "rate", "client_command"},
		{server && p.Response > 0, "response", "server_command"},
		{client && p.Session != "fresh" || server && p.Session != "fresh" && p.Session != "resumed", "session", own},
		{(client || server) && p.Mutual, "mutual", own},
		{client && p.HRR, "hrr", own},
		{(client || server) && p.Compression, "compression", own},
		{(client || server) && p.Primitive != "", "primitive", own},
	} {
		if clash.found {
			return at[clash.key].Errorf("%s %s needs the stack's own program, which %s replaces; leave %[1]s out, or exclude the combination", clash.key, p.on(clash.key), clash.own)
		}
	}
	switch {
	case files && p.Mutual:
		return at["mutual"].Errorf("mutual makes the client's certificate like the server's, and tls %s has files; give it a cert, or exclude the combination", p.TLS)
	case files && p.Primitive == "cert":
		return at["primitive"].Errorf("primitive cert times a named algorithm, and tls %s has files; give it a cert, or exclude the combination", p.TLS)
	}
	return nil
}
