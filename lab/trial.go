package lab

import (
	"fmt"
	"strings"
	"time"

	"github.com/pqlab/pqlab/lab/internal/model"
)

// Trial sets the link up for one request.
type Trial = model.Trial

// LinkLog is what the link did during a trial, in both directions together.
type LinkLog struct {
	Packets    int // offered to the link, the dropped ones included
	Lost       int // dropped at random or by a rule
	Overflowed int // dropped from a full queue

	// The rest is filled by the builtin link only.
	Blocked  int // too big for the path MTU, or stopped by the middlebox
	Drops    []Drop
	Lateness []time.Duration // of each packet released or, past 32,768, of a fair sample with the worst
	Missed   int             // frames that the link's own sockets or memory failed to keep
}

// Drop is a packet that the builtin link did not deliver.
type Drop struct {
	Time           time.Time // when it reached the link
	ToServer       bool
	ClientPort     uint16
	Packet         string // as ParseDrops takes it, or "other" outside a connection
	Offset, Length int    // the payload's place in the sender's stream, from 0; for QUIC, among its UDP payloads
	Reason         string // "loss", "chosen", "overflow", "mtu" or "middlebox"
}

// ReasonChosen is the Reason of a packet that the trial chose to lose.
const ReasonChosen = model.ReasonChosen

// DropRule chooses one packet of a connection. Its String is as ParseDrops takes it.
type DropRule = model.Name

// Some kinds of DropRule.
const (
	Data = model.Data
	Fin  = model.Fin
	Ack  = model.Ack
)

// ParseDrops reads rules joined by commas, such as "syn,syn@2,server-data:3".
// An empty text holds no rules.
func ParseDrops(text string) ([]DropRule, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var rules []DropRule
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		name, err := model.ParseName(item)
		if err != nil {
			return nil, fmt.Errorf("cannot drop %q: %w", item, err)
		}
		rules = append(rules, name)
	}
	return rules, nil
}
