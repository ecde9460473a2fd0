package archive

// SearchID names the map that looks for hangs in a planned profile, and predicts nothing.
func SearchID(profile string) string { return profile + "_hangs" }

// Suspect is a single loss that a request of a map did not survive, and how it went
// when it was tried again by name, each time in a new lab and with the map's Patience.
type Suspect struct {
	// Packet is as --drop names it, and Message lists the TLS messages in it.
	Packet  string `json:"packet"`
	Message string `json:"message,omitempty"`
	// Tries counts those that lost this packet, and that the lab did not spoil.
	Tries    int `json:"tries"`
	Failures int `json:"failures"`
	// GaveUp counts the failures in which the client left too soon for a timer to repair the loss.
	GaveUp int `json:"gave_up"`
	// Unrelated counts the failures among the requests without a loss that followed each try.
	Unrelated int `json:"unrelated"`
	// Slowest is the longest that a try took and yet succeeded, in ms.
	Slowest float64 `json:"slowest_ms"`
	// Diagnosis and the two taps' pcapng files are of one failure.
	Diagnosis     string `json:"diagnosis,omitempty"`
	ClientCapture []byte `json:"client_capture,omitempty"`
	ServerCapture []byte `json:"server_capture,omitempty"`
	// Command is the `pqlab run` that repeats it.
	Command []string `json:"command"`
}

// Fate is what the tries of a Suspect show.
type Fate string

// The fates. The last two decide nothing.
const (
	Hangs     Fate = "hangs"
	Recovers  Fate = "recovers"
	Unsteady  Fate = "unsteady"
	Impatient Fate = "client-gave-up"
)

// Fate is Hangs only where the loss, and nothing else, fails the request every time.
func (s Suspect) Fate() Fate {
	const leastTries = 3
	switch {
	case s.Tries < leastTries:
		return Unsteady
	case s.Failures == 0:
		return Recovers
	case s.Failures < s.Tries || s.Unrelated > 0:
		return Unsteady
	case s.GaveUp > 0:
		return Impatient
	}
	return Hangs
}
