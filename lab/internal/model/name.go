package model

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Kind is the part a packet plays in its connection.
type Kind uint8

// The kinds of packet. Other is anything outside a known connection.
const (
	Other Kind = iota
	Syn
	SynAck
	Data
	Ack
	Fin
	Rst
)

// Name identifies a packet by what it carries. The link's log and the rules
// that choose a packet to drop share this one spelling.
type Name struct {
	Kind     Kind
	ToServer bool
	// Number is the segment, from 1, for Data, and the bytes acknowledged for an Ack.
	// In QUIC it counts the sender's datagrams of that kind, from 1.
	Number  int
	Attempt int // from 1; QUIC never sends a datagram twice
}

var spellings = []struct {
	word     string
	kind     Kind
	toServer bool
}{
	{"syn", Syn, true}, {"synack", SynAck, false},
	{"client-data", Data, true}, {"server-data", Data, false},
	{"client-ack", Ack, true}, {"server-ack", Ack, false},
	{"client-fin", Fin, true}, {"server-fin", Fin, false},
	{"client-rst", Rst, true}, {"server-rst", Rst, false},
}

func (n Name) String() string {
	text := "other"
	for _, s := range spellings {
		if s.kind == n.Kind && s.toServer == n.ToServer {
			text = s.word
		}
	}
	if n.Kind == Data || n.Kind == Ack {
		text += ":" + strconv.Itoa(n.Number)
	}
	if n.Attempt > 1 {
		text += "@" + strconv.Itoa(n.Attempt)
	}
	return text
}

// ParseName reads WORD[:NUMBER][@ATTEMPT].
func ParseName(text string) (Name, error) {
	text, attempt, hasAttempt := strings.Cut(text, "@")
	word, number, hasNumber := strings.Cut(text, ":")
	name := Name{Attempt: 1}
	for _, s := range spellings {
		if s.word == word {
			name.Kind, name.ToServer = s.kind, s.toServer
		}
	}
	var ok bool
	switch name.Kind {
	case Other:
		return Name{}, errors.New("use syn, synack, client-data:N, client-ack:BYTE, client-fin, client-rst or their server- forms")
	case Data:
		if name.Number, ok = atLeast(number, 1); !ok {
			return Name{}, fmt.Errorf("%s needs a segment number from 1, as in %[1]s:3", word)
		}
	case Ack:
		if name.Number, ok = atLeast(number, 0); !ok {
			return Name{}, fmt.Errorf("%s needs a count of bytes acknowledged, as in %[1]s:1448", word)
		}
	default:
		if hasNumber {
			return Name{}, fmt.Errorf("%s takes no number; its second attempt is %[1]s@2", word)
		}
	}
	if hasAttempt {
		if name.Attempt, ok = atLeast(attempt, 1); !ok {
			return Name{}, fmt.Errorf("@ needs an attempt number from 1, as in %s@2", text)
		}
	}
	return name, nil
}

// CheckQUIC says why no QUIC datagram can have this name.
func (n Name) CheckQUIC() error {
	switch {
	case n.Kind != Data && n.Kind != Ack:
		return fmt.Errorf("QUIC has no %s: use client-data:N, server-data:N, client-ack:N or server-ack:N", n)
	case n.Attempt > 1:
		return fmt.Errorf("QUIC has no %s: what is sent again goes in a new datagram, with a number of its own", n)
	case n.Number == 0:
		return fmt.Errorf("QUIC has no %s: its datagrams are counted from 1", n)
	}
	return nil
}

func atLeast(text string, least int) (int, bool) {
	n, err := strconv.Atoi(text)
	return n, err == nil && n >= least
}
