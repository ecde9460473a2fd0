PREFIX ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
# Only what makes namespaces or writes under PREFIX runs through sudo.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
export CGO_ENABLED := 0

.PHONY: build demo test test-netem bench lint install

build:
	go build -trimpath -ldflags '-X main.buildVersion=$(VERSION)' -o bin/pqlab ./cmd/pqlab

demo: build
	@scripts/demo.sh

test: build
	@bin/pqlab stack install openssl-3.5.0 || echo "The tests that need OpenSSL 3.5.0 will be skipped."
	@bin/pqlab stack install nginx || echo "The tests that need nginx will be skipped."
	@# One package at a time, so that one's CPU use is not another's lab interference.
	go test -p 1 $(if $(SUDO),-exec 'sudo --preserve-env=CI$(COMMA)PQLAB_HOME') ./...

# The tests that need netem, in a guest kernel.
test-netem:
	scripts/test-netem.sh

# Takes about 20 minutes, and needs an idle machine.
bench: build
	bin/pqlab stack install openssl-3.5.0
	go build -o bin/bench ./scripts/bench
	$(SUDO) bin/bench

lint:
	go build ./...
	go vet ./...
	GOOS=darwin go build ./...
	GOOS=windows go build ./...
	golangci-lint run

install: build
	install -D bin/pqlab $(DESTDIR)$(PREFIX)/bin/pqlab 2>/dev/null || $(SUDO) install -D bin/pqlab $(DESTDIR)$(PREFIX)/bin/pqlab

COMMA := ,
