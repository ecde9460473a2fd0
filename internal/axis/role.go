package axis

// Role is what an axis means to the code that runs and compares profiles. Roles join with |.
type Role uint32

const (
	// Fixed axes open every table. Any other is worth a mention only away from its default.
	Fixed Role = 1 << iota
	// Assumed marks a fixed axis that is at its default in an archive which lacks it, as all others are.
	Assumed
	// Derived columns are no key of a grid. They tell where a profile ran, or what its packets showed.
	Derived
	// Name marks values that are names even where they look like numbers.
	Name
	// Pooled axes are the only ones over which profiles are ever pooled.
	Pooled
	// Compared axes have values that are run and reported side by side.
	Compared
	// End axes choose the software at one end of a connection.
	End
	// Command axes hold a program's arguments, which no flag can, and which an archive keeps secret.
	Command
	// TLS marks a configuration's name, and what spells it out.
	TLS
	// PartOfTLS marks what spells a configuration out. The tls key fills it.
	PartOfTLS
	// Method axes say how a condition was measured. Archives may differ in them and still be compared.
	Method
	// SetUp axes say where and with what a row was measured. Figures keep their values apart.
	SetUp
	// Stated axes are in a caption even where they never vary.
	Stated
	// MatchedIfKnown axes may go unrecorded, as the MTU of the paper's loopback does.
	MatchedIfKnown
	// Timing axes change when a clean request's segments are sent, but not what they hold.
	Timing
	// Path axes break a path, or mend it.
	Path
	// Handshake axes ask for something that the packets can confirm.
	Handshake
	// TCPOnly axes set the kernel's TCP, so a QUIC profile has no value on them.
	TCPOnly
	// SpannedByMap marks an axis for all of whose values one loss map stands.
	SpannedByMap
	// SetByMap marks an axis that a loss map sets for itself, whatever the grid says.
	SetByMap
	// NoMapFlag marks those of them whose flag a loss map refuses.
	NoMapFlag
)
