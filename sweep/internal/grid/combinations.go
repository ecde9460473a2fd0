package grid

// places holds where each key's current value was typed.
type places map[string]place

// culprit picks one of two values that clash. A flag is the more recent change.
func (at places) culprit(first, second string) place {
	if at[second].flag && !at[first].flag {
		return at[second]
	}
	return at[first]
}

// refuseImpossible rejects values that are each valid but cannot run together.
func (g *Grid) refuseImpossible(p Profile, at places) error {
	switch {
	case p.Layout == "direct" && p.Link == "builtin":
		return at.culprit("layout", "link").errorf("layout direct has no place between the hosts for link builtin; use link netem, or layout routed")
	case len(p.Drops) > 0 && p.Link == "netem":
		return at.culprit("drop", "link").errorf("link netem cannot drop a chosen packet; use link builtin or auto")
	case len(p.Drops) > 0 && p.Layout == "direct":
		return at.culprit("drop", "layout").errorf("layout direct needs netem, which cannot drop a chosen packet; use layout routed")
	case 3*p.RTT >= g.Timeout:
		return at.culprit("rtt", "timeout").errorf("a request takes three round trips, %v at rtt %v, and the timeout is %v; raise timeout or lower rtt", 3*p.RTT, p.RTT, g.Timeout)
	case p.Session != "fresh" && p.Client != "persistent":
		return at.culprit("session", "client").errorf("session %s needs a client that outlives a request; use client persistent, or exclude the combination", sessionColumn(p))
	case p.Session != "fresh" && p.Response == NoResponse:
		return at.culprit("session", "response").errorf("session %s needs a request, and response none sends none; use response page or a size, or exclude the combination", sessionColumn(p))
	case p.Workers > 0 && p.Rate > 0:
		return at.culprit("rate", "workers").errorf("workers and rate each decide when a request starts; keep one, or exclude the combination")
	case p.Workers > 0:
		return g.refuseUnderLoad(p, "workers", at)
	case p.Rate > 0:
		return g.refuseUnderLoad(p, "rate", at)
	}
	return nil
}

// refuseUnderLoad rejects what concurrent requests cannot do. load is workers or rate.
func (g *Grid) refuseUnderLoad(p Profile, load string, at places) error {
	switch {
	case p.Session != "fresh" && p.Session != "resumed":
		return at.culprit(load, "session").errorf("%s cannot run with session %s; use session fresh or resumed, or exclude the combination", load, p.Session)
	case len(p.Drops) > 0:
		return at.culprit(load, "drop").errorf("%s overlaps requests, and drop counts the packets of one at a time; use loss, or exclude the combination", load)
	case p.Primitive != "":
		return at.culprit(load, "primitive").errorf("primitive %s sends no requests for %s to start; use primitive none, or exclude the combination", p.Primitive, load)
	case g.Batch > maxLoadBatch:
		return at.culprit("batch", load).errorf("with %s a batch holds at most %d requests; lower batch", load, maxLoadBatch)
	}
	return nil
}
