package model

import quic "github.com/pqlab/pqlab/internal/datagram"

// identifyQUIC names a frame that is not TCP, if it belongs to a QUIC connection.
func (n *namer) identifyQUIC(p *packet, frame []byte, trial int) {
	d, ok := parseDatagram(frame)
	toServer := p.name.ToServer
	if !ok || d.wasCut {
		return
	}
	// A client that has gone answers its server with ICMP, which must not count in a later trial.
	if quoted := d.quotedUDP(); quoted != nil {
		key := portsOf(quoted, !toServer, true)
		p.connection, p.clientPort = n.find(key), key.client
		return
	}
	if d.protocol != protocolUDP || len(d.body) < udpHeader {
		return
	}
	key, payload := portsOf(d.body, toServer, true), d.body[udpHeader:]
	c := n.find(key)
	var counter *quic.Counter
	if c != nil {
		counter = c.quic
	}
	if toServer && counter.Opens(payload) {
		c = &connection{trial: trial, quic: new(quic.Counter)}
		n.recent[key] = c
	}
	if c == nil {
		return
	}
	from := &c.server
	if toServer {
		from = &c.client
	}
	name := c.quic.Next(toServer, payload)
	if p.name.Kind, p.name.Number = Ack, name.Number; name.Data {
		p.name.Kind = Data
	}
	p.connection, p.clientPort, p.offset, p.length = c, key.client, from.sent, len(payload)
	p.splitHello = c.quic.SplitHello()
	from.sent += len(payload)
}

// quotedUDP is the UDP header of the datagram that an ICMP error is about, or nil.
func (d *datagram) quotedUDP() []byte {
	if d.protocol != protocolICMP && d.protocol != protocolICMPv6 || len(d.body) < icmpHeader+ipv4Header {
		return nil
	}
	ip := d.body[icmpHeader:]
	header, protocol := int(ip[0]&0x0f)*4, ip[9]
	if d.ipv6() {
		header, protocol = ipv6Header, ip[6]
	}
	if protocol != protocolUDP || len(ip) < header+udpHeader {
		return nil
	}
	return ip[header:]
}
