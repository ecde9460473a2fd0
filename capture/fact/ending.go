package fact

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pqlab/pqlab/internal/cause"
)

// The values of Ending.How and Ending.Then.
const (
	// Completed says that the handshake finished, and that no request was left unanswered.
	Completed = "completed"
	Refused   = "refused"
	WasReset  = "reset"
	// Closed says that the server closed in good order, without answering.
	Closed  = "closed"
	Alerted = "alerted"
	// WentSilent says that what was due did not come, for about a second or more.
	WentSilent = "silent"
	// Abandoned says that the client closed or reset it sooner than that.
	Abandoned = "abandoned"
	// Unfinished says that the capture has no more of it, and shows nothing amiss.
	Unfinished = "unfinished"
)

// The values of Ending.Phase.
const (
	PhaseConnect   = "connect"
	PhaseHandshake = "handshake"
	PhaseRequest   = "request"
)

// ByPath stands beside "client" and "server" for a sender between the two.
const ByPath = "path"

// UntilEnding is the Breakdown.Until of a connection that was refused, reset or closed.
const UntilEnding = "ending"

// The signs of an exchange that came to nothing. A connection's Ending says more.
const (
	BrokenOff Sign = "the connection was broken off before any response"
	HeldOpen  Sign = "no answer came before the connection was broken off"
	HalfHello Sign = "the ClientHello's last $count bytes never came; this tap cannot tell whether they were sent"
)

// Ending says how a connection's handshake and first request ended, whatever its transport.
type Ending struct {
	// How is empty where the capture does not show it.
	How string
	// By is "client", "server" or ByPath, and empty where the packets cannot tell.
	By string
	// Phase is what was under way, and At counts from the connection's first packet.
	Phase string
	At    time.Duration
	// After names the last whole message before that, such as "SYN" or "ClientHello".
	After           string
	AfterFromClient bool
	// Unread counts the server's bytes since then, which made no whole TLS message.
	Unread int
	// Alert is empty where it was encrypted.
	Alert string
	// Datagrams says that the transport is QUIC. Code is then the error of its CONNECTION_CLOSE,
	// where that was no alert, and NoVersion says that the server offered only other versions.
	Datagrams, NoVersion bool
	Code                 string
	// Hello is the last ClientHello.
	Hello Hello
	// Origin is set for a reset.
	Origin Origin
	// Then is WasReset or Closed, where ThenBy did that after a completed exchange or a silence.
	Then, ThenBy string
}

// Hello describes a ClientHello. It is zero where none was seen.
type Hello struct {
	// Segments counts the packets that first carried it, and Missing the bytes that never came.
	Segments, Missing int
	// PostQuantum says that it had a post-quantum key share, and Classical that it had none.
	// Both are false where its key shares could not be read.
	PostQuantum, Classical bool
}

// Origin is the evidence that a reset did not come from the end whose address it bears.
type Origin struct {
	// Client says that the address is the client's.
	Client bool
	// Unsent says that a tap at that end never saw it, and Early that it came sooner than that end could answer.
	Unsent, Early bool
	// TTL is the reset's and UsualTTL that end's. They are set only where they differ.
	TTL, UsualTTL uint8
}

// Hows lists the values of Ending.How.
func Hows() []string {
	return []string{Completed, Refused, WasReset, Closed, Alerted, WentSilent, Abandoned, Unfinished}
}

// Cause names an ending that is itself why no response came, and is otherwise empty.
func (e *Ending) Cause() string {
	switch e.How {
	case Refused:
		return cause.ConnectionRefused
	case WasReset:
		return cause.ConnectionReset
	case Closed:
		return cause.ConnectionClosed
	case Alerted:
		return cause.Unknown
	}
	return ""
}

// Failed reports whether the packets show that the exchange came to nothing.
func (e *Ending) Failed() bool { return e.How != "" && e.How != Completed && e.How != Unfinished }

// Sentence says what the facts show. It has no times, so that like endings read alike.
func (e *Ending) Sentence() string {
	var text string
	switch e.How {
	case "":
		return "the capture does not show how the handshake ended"
	case Completed:
		text = "the handshake completed"
	case Refused:
		text = "the connection was refused: a reset answered the SYN" + e.Origin.phrase()
		if e.Datagrams {
			text = "the server refused the connection" + when(e.NoVersion, ": it does not speak the client's version of QUIC")
		}
	case WasReset:
		text = cmp.Or(when(e.By == "server", "the server reset the connection"), "the connection was reset") + when(e.Origin.Client, " in the client's name") + e.after() + e.Origin.phrase()
	case Closed:
		text = "the server closed the connection first" + when(e.Unread == 0 && e.AfterFromClient, ", without answering") + "," + e.after()
	case Alerted:
		text = "the " + e.By + " gave up with " + cmp.Or(when(e.Alert != "", "the alert "+e.Alert), "what looks like an encrypted alert") + e.after()
	case WentSilent:
		text = "the " + cmp.Or(e.By, "connection") + cmp.Or(when(e.Datagrams && e.By == "", " got no further"), " went silent") + e.after()
	case Abandoned:
		text = "the client gave up" + e.after()
	default:
		text = "the capture has no more of this connection" + e.after()
	}
	return text + when(e.Code != "", " ("+e.Code+")") + when(e.Then != "", "; later the "+cmp.Or(when(e.ThenBy != "", e.ThenBy+" "+e.Then+" the connection"), "connection was "+e.Then))
}

func (e *Ending) after() string {
	hello := when(e.Hello.PostQuantum, "post-quantum ") + when(e.Hello.Classical, "classical ") + "ClientHello"
	var what string
	switch {
	case e.Hello.Missing > 0:
		what = fmt.Sprintf("part of a %s, whose last %d bytes never came", hello, e.Hello.Missing)
	case e.After == "ClientHello":
		what = "a " + hello + when(e.Hello.Segments == 1, " in one "+unit(e.Datagrams)) + when(e.Hello.Segments > 1, fmt.Sprintf(" that spans %d %ss", e.Hello.Segments, unit(e.Datagrams)))
	case e.After == "":
		return ""
	default:
		what = "the " + Side(e.AfterFromClient) + "'s " + e.After
	}
	return " after " + what + when(e.Unread > 0, fmt.Sprintf(", and %d bytes from the server that make no whole TLS message", e.Unread))
}

func (o Origin) phrase() string {
	side := Side(o.Client)
	ttl := fmt.Sprintf("its TTL is %d where the %s's is %d", o.TTL, side, o.UsualTTL)
	switch {
	case o.Unsent:
		return "; the " + side + " never sent that reset, so something on the path did"
	case o.Early:
		return "; that reset came sooner than the " + side + " could answer" + when(o.TTL != 0, ", and "+ttl) + ", so something nearer than the " + side + " sent it"
	case o.TTL != 0:
		return "; " + ttl + ", so something on the path may have sent it"
	}
	return ""
}
