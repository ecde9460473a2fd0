package sweep

import "github.com/pqlab/pqlab/sweep/internal/grid"

// archivedKeys is the part of a profile's key log that goes into the archive.
func archivedKeys(_ *grid.Grid, _ *grid.Profile, keyLog []byte) []byte { return keyLog }
