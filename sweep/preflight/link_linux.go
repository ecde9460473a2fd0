package preflight

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/sweep/grid"
)

// labConfig describes a profile's lab, with its link chosen, if this machine can build it.
func labConfig(p *grid.Profile) (lab.Config, error) {
	config := p.LabConfig()
	config.Link = lab.Builtin
	if err := checkCPUs(p); err != nil {
		return config, err
	}
	if err := lab.CheckCongestion(config.Congestion); err != nil {
		return config, endpoint.Unsupported(err.Error(), "or choose another under `congestion`")
	}
	if p.Link == lab.Builtin || len(p.Drops) > 0 || config.NeedsBuiltin() != "" {
		return config, nil
	}
	switch present, err := lab.HasNetem(); {
	case err != nil:
		return config, err
	case present:
		config.Link = lab.Netem
	case p.Link == lab.Netem || p.Layout == lab.Direct:
		return config, endpoint.Unsupported("this kernel has no netem", "load it with `sudo modprobe sch_netem`, or use link: builtin with layout: routed")
	}
	return config, nil
}

// checkCPUs makes sure that a profile's ends can be pinned where it says.
func checkCPUs(p *grid.Profile) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(os.Getpid(), &allowed); err != nil {
		return err
	}
	for _, cpu := range slices.Concat(p.ClientCPUs, p.ServerCPUs) {
		if !allowed.IsSet(cpu) {
			return endpoint.Unsupported(fmt.Sprintf("CPU %d is not among the %d that pqlab may use here", cpu, allowed.Count()), "change client_cpus and server_cpus")
		}
	}
	return nil
}
