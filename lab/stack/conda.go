package stack

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pqlab/pqlab/internal/invoker"
)

// Where installers put conda clients. They are searched because sudo replaces
// PATH, and because an activated client is a shell function.
var (
	condaHomeFolders = []string{
		".local", ".", "micromamba", ".micromamba", ".pixi", "miniforge3", "mambaforge", "miniconda3", "miniconda", "anaconda3", "conda",
	}
	condaSystemFolders = []string{
		"/usr/local", "/opt/conda", "/opt/micromamba", "/opt/miniforge3", "/opt/mambaforge", "/opt/miniconda3", "/opt/anaconda3",
		"/home/linuxbrew/.linuxbrew",
	}
)

// CondaClient returns the micromamba, mamba or conda that Install would use.
func CondaClient() (path string, ok bool) {
	clients := []string{"micromamba", "mamba", "conda"}
	candidates := append([]string{os.Getenv("MAMBA_EXE"), os.Getenv("CONDA_EXE")}, clients...)
	var prefixes []string
	if home := invoker.Current().Home; home != "" {
		for _, folder := range condaHomeFolders {
			prefixes = append(prefixes, filepath.Join(home, folder))
		}
	}
	for _, prefix := range append(prefixes, condaSystemFolders...) {
		for _, client := range clients {
			candidates = append(candidates, filepath.Join(prefix, "bin", client))
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			path, err = filepath.Abs(path)
			return path, err == nil
		}
	}
	return "", false
}
