// Package examples holds the example grids and configurations, so that an installed pqlab can write them out.
package examples

import "embed"

// Files has a folder for each example.
//
//go:embed */*
var Files embed.FS
