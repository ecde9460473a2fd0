package archive

import "encoding/json"

// Optional is a figure that may not have been measured. The zero value is
// unknown, so a forgotten field reads as empty and never as 0.
type Optional[T int | float64] struct {
	// Value means something only where Known is true.
	Value T
	Known bool
}

// Known wraps a measured figure.
func Known[T int | float64](value T) Optional[T] {
	return Optional[T]{Value: value, Known: true}
}

// MarshalJSON writes the figure, or null.
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	if !o.Known {
		return []byte("null"), nil
	}
	return json.Marshal(o.Value)
}

// UnmarshalJSON reads a figure, or null.
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	*o = Optional[T]{Known: string(data) != "null"}
	return json.Unmarshal(data, &o.Value)
}
