package fact

import "time"

// Evidence is what the packets showed of a wait. A field is zero where its Sign has no use for it.
type Evidence struct {
	Sign Sign
	// Segment numbers the one in question, Of counts those of its flight, and Bytes is its size.
	Segment, Of, Bytes int
	// Count is of the segments in a full window or an unanswered ClientHello, and Times of attempts.
	Count, Times int
	// Passed is the largest payload that got through.
	Passed int
	// Limit is the amplification limit, in bytes.
	Limit int
	// Offset is where a stream's missing bytes start, and Released is how much of
	// it the ACK that ended the wait acknowledged.
	Offset, Released int64
	// ACKDelay is how long that ACK was held, which is a wait of its own.
	ACKDelay time.Duration
	// ACKMayBeQueued says that the path may have held it instead.
	ACKMayBeQueued bool
	// Client says that the side in question is the client.
	Client bool
	// Datagrams says that the transport is QUIC, so that what is numbered and counted is datagrams.
	Datagrams bool
	// Inferred says that Message comes from order and size, and SkippedID that only an IP
	// identification shows the loss.
	Inferred, SkippedID bool
	// A packet that keeps vanishing may have met an obstacle, or a burst of loss.
	// Whoever knows the path can rule either out.
	MayBeObstacle, MayBeBurst bool
}

// Sign is a kind of evidence. Its value is the pattern that Wait.Sentence fills in.
type Sign string

// The signs.
const (
	SYNLost        Sign = "the SYN was lost$again$recovery"
	SYNACKLost     Sign = "the SYN-ACK was lost$recovery"
	EitherSYNLost  Sign = "the SYN or the SYN-ACK was lost; the SYN-ACK echoes no SYN's timestamp, so one tap cannot tell which"
	SYNIgnored     Sign = "the server ignored a SYN, as it does when its accept queue is full"
	NoSYNArrived   Sign = "no SYN reached the server"
	NoSYNAnswered  Sign = "no SYN was answered; one tap cannot tell whether it arrived"
	SegmentLost    Sign = "$segment was lost$recovery"
	SegmentTooLate Sign = "$segment was lost, and got through only after the client had given up"
	BytesMissing   Sign = "the $side's bytes from offset $offset never arrived"
	TooLarge       Sign = "$segment was too large for the path and was sent again in smaller segments"
	TooLargeProbed Sign = TooLarge + ", but only after timeouts"
	LargeVanished  Sign = "$segment vanished $times times on its way to the $peer while $passed got through$obstacle"
	HelloVanished  Sign = "the ClientHello, which spans $count $units, vanished $times times on its way to the server, its small segment too$obstacle"
	Silent         Sign = "the $side had its turn and sent nothing"
	SilentOrQueued Sign = "the $side was slow to send, or a queue on the path held its packets"
	SilentOrLost   Sign = "the $side was slow or its last $unit was lost; this tap cannot tell which"
	ACKsLost       Sign = "the $peer's ACKs were lost, and the $side waited for them"
	ACKDelayed     Sign = "the $peer delayed an ACK that the $side was waiting for"
	HeldByNagle    Sign = "the $side held a segment until its last was acknowledged, as Nagle's algorithm does"
	WindowFull     Sign = "the $side's congestion window was full at $count $units"
	WindowShrunk   Sign = "the $side's congestion window, shrunk after a retransmission, was full"
	WindowClosed   Sign = "the $side had filled the $peer's receive window"
	SlowPath       Sign = "packets took longer on the path than its usual round trip"
	SlowLink       Sign = "packets were spaced by their size, as a slow link spaces them"
	SlowAnswer     Sign = "the SYN-ACK came late; the path or the server held it up"
	LateSYNACK     Sign = "the SYN-ACK came late; this tap cannot tell whether one was lost or held up"
	EitherSYNEcho  Sign = "the SYN or the SYN-ACK was lost; with SYN cookies, and on systems other than Linux, the timestamp echo does not tell which"
	SYNACKOrACK    Sign = "the server sent its SYN-ACK again; this tap cannot tell whether the first, or its ACK, was lost or late"
	LostOrLate     Sign = "$segment was lost or held up on the path; this tap cannot tell which"
	ResentUnacked  Sign = "$segment was sent again; this tap cannot tell whether it, or its ACK, was lost or late"
	NeverAcked     Sign = "$segment was sent again and never acknowledged; this tap cannot tell whether it or its ACKs were lost, or the $peer had stopped"
	Discarded      Sign = "$segment reached the $peer, which did not take it until it was sent again"
	DiscardedStale Sign = "$segment was overtaken on the path, so the $peer discarded it as too old and it was sent again"
	ACKsLostOrLate Sign = "the $side seems to have waited for ACKs; this tap cannot tell whether they were lost or late"
	ACKLate        Sign = "the $side waited for an ACK that the $peer or the path held up"
	HeldOrSilent   Sign = "the $side waited for an ACK or was slow to send; this tap cannot tell which"
	EitherSilent   Sign = "the $side went on just after it heard from the $peer; the packets do not show which was waiting for the other"
	Overtaken      Sign = "a $unit was overtaken on the path"
	NotCaptured    Sign = "the capture lacks the packets that would explain this pause"
)

// The signs that only QUIC shows.
const (
	Amplified         Sign = "the server had reached its amplification limit of $limit bytes, three times what it had received, and waited to hear from the client"
	AmplifiedOrLost   Sign = "the server stopped near its amplification limit of $limit bytes; without keys this tap cannot tell whether a datagram was lost too"
	Retried           Sign = "the server sent a Retry, so the client had to prove its address and send its hello again"
	RetriedInPart     Sign = "after the Retry the client sent only part of its hello again, and the rest once the server had acknowledged that"
	Paced             Sign = "the $side paced its datagrams"
	PacedOrSlowLink   Sign = "the $side's datagrams came evenly spaced; this tap cannot tell pacing from a slow link"
	LossHeldRest      Sign = "$segment was lost, which held back what followed it"
	NumberSkipped     Sign = "going by a skipped packet number, $segment was lost$recovery"
	NeverResent       Sign = "$segment was lost and never sent again"
	EitherLost        Sign = "the $side answered only when the $peer sent again; this tap cannot tell whose datagram was lost"
	EitherLate        Sign = "the $peer sent more before the $side answered; without keys this tap cannot tell which was waiting for the other"
	EitherStopped     Sign = "nothing was lost, and without keys the packets do not show whose turn it was"
	HelloCutOff       Sign = "the ClientHello spans $count datagrams, and part of it vanished $times times on its way to the server$obstacle"
	NoInitialArrived  Sign = "none of the client's $times datagrams, of $count bytes or more, reached the server"
	NoInitialAnswered Sign = "no Initial was answered; one tap cannot tell whether it arrived"
)
