package analysis

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/pqlab/pqlab/analysis/experiment/rollout"
)

// WriteCheck writes the page of `pqlab check`, as "text" or "json".
func (s *Study) WriteCheck(w io.Writer, format string) error {
	check := rollout.Of(s.data)
	if check == nil {
		return errors.New("no step with a re-issued chain could be measured; `pqlab archive verify` on the archive lists the gaps")
	} else if format == "text" {
		return check.Lead().WriteText(w)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(check)
}
