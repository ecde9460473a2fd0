PREFIX ?= /usr/local
ARCHES ?= amd64 arm64
# Go reads the version from git. `make VERSION=1.2.3` overrides it; a stray variable of that name does not.
VERSION :=
# Said outright, since GOFLAGS may turn it off.
FROM_GIT := $(if $(shell git rev-parse HEAD 2>/dev/null),auto,false)
STAMP := -X main.buildVersion=$(VERSION)
# Only what makes namespaces runs through sudo.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
COMMA := ,
AS_ROOT := $(if $(SUDO),-exec 'sudo --preserve-env=CI$(COMMA)PQLAB_HOME')
export CGO_ENABLED := 0

.PHONY: build demo test test-stacks test-race test-netem bench lint install uninstall dist

build:
	go build -trimpath -buildvcs=$(FROM_GIT) -ldflags '$(STAMP)' -o bin/pqlab ./cmd/pqlab

demo:
	@$(MAKE) --no-print-directory build >&2
	@scripts/demo.sh

# Built as the tests are, so that both share one compilation of every library.
test-stacks:
	@go run ./cmd/pqlab stack install openssl-3.5.0 || echo "The tests that need OpenSSL 3.5.0 will be skipped."
	@go run ./cmd/pqlab stack install nginx || echo "The tests that need nginx will be skipped."
	@scripts/fetch-http3.sh bin/http3 || echo "The tests that need nginx and curl with HTTP/3 will be skipped."

test: test-stacks
	@# One package at a time, so that one's CPU use is not another's lab interference.
	go test -p 1 $(AS_ROOT) ./...

# The packages that start goroutines.
CONCURRENT = $(sort $(dir $(shell grep -rlE '^\s*go (func|[a-z])|\.Go[^a-zA-Z]' --include='*.go' --exclude='*_test.go' .)))
# The detector spins on its own locks, which at real-time priority can freeze the machine.
NO_REAL_TIME := $(if $(SUDO),sudo --preserve-env=CI$(COMMA)PQLAB_HOME) setpriv --bounding-set=-sys_nice

RACE := CGO_ENABLED=1 go test -race -p 1 -exec '$(NO_REAL_TIME)'
# The detector slows each of these labs' many processes, so they run only a few tests that start their goroutines.
# Package sweep is left out: its only goroutines are searches of package cliff.
SLOW_LABS := ./sweep/cliff/ ./sweep/lossmap/ ./sweep/rig/

test-race: test-stacks
	$(RACE) $(filter-out ./internal/realtime/ ./sweep/ $(SLOW_LABS),$(CONCURRENT))
	$(RACE) -run 'LoneCertificate|NeverResent|Load|StoppedServer' $(SLOW_LABS)

# The tests that need netem, in a guest kernel.
test-netem: test-stacks
	scripts/test-netem.sh

# The benchmark compares with the first release. PARTS names the parts to run.
bin/pqlab-release:
	mkdir -p bin/.release && git archive 2d03c38 | tar -x -C bin/.release
	cd bin/.release && go build -trimpath -buildvcs=false -o ../pqlab-release ./cmd/pqlab
	rm -r bin/.release

# Takes under 20 minutes, and needs an idle machine.
bench: build bin/pqlab-release
	bin/pqlab stack install openssl-3.5.0
	go build -o bin/bench ./scripts/bench
	$(SUDO) bin/bench $(PARTS)

# A cache shared between checkouts holds findings under the other's paths, where no nolint is found.
lint:
	go build ./...
	go vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/.lint-cache" golangci-lint run

install: build
	scripts/dist-install.sh install "$(DESTDIR)$(PREFIX)"

uninstall:
	scripts/dist-install.sh uninstall "$(DESTDIR)$(PREFIX)"

# A tarball and a .deb for each of ARCHES, in dist/.
dist: build
	scripts/dist.sh $(ARCHES)
