SHELL := bash
.SHELLFLAGS := -euo pipefail -c

VERSION ?= v0.0.0-dev
IMAGE ?= ghcr.io/downrank/downrank
CHART := config/helm/downrank

# The path of a pinned tool, which is installed outside the checkout on first use.
tool = "$$(go run ./hack/program $(1))"

.PHONY: help build demo cluster tools test interop soak fuzz bench bench-packing lint generate verify dist image

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' Makefile

build: ## Build ./downrank
	go build -o downrank .

demo: ## Scale down on a local cluster, without and with Downrank
	@go run ./hack/demo

cluster: ## Run a local cluster until Ctrl-C, and print its kubeconfig
	@go run ./hack/cluster

tools: ## Install the programs that the tests run
	@for name in kubectl promtool etcd helm; do go run ./hack/program $$name > /dev/null; done

# Tests start programs that Go's cache of results knows nothing about, hence -count=1.
test: tools ## Run all tests; RACE=1 adds the race detector
	go test -count=1 -timeout=40m $(if $(RACE),-race) ./...

# The controllers listen on every interface, so the suite gets a network namespace with loopback alone.
# It has no way out, so all is fetched first.
interop: tools ## Test with the real controllers of Argo Rollouts, Kruise and Karpenter
	@for name in argo-rollouts kruise karpenter; do go -C hack/tools/$$name list tool > /dev/null; go run ./hack/program $$name > /dev/null; done
	go build ./...
	go test -count=1 -timeout=30m -tags=interop -exec "$(CURDIR)/hack/loopback-only" ./test/e2e -ginkgo.label-filter=interop

soak: tools ## Run the soak for STEPS steps from SEED
	go test -count=1 -timeout=0 ./test/e2e -v -ginkgo.v -ginkgo.timeout=100h -ginkgo.focus=soak -soak.steps=$(or $(STEPS),300) -soak.seed=$(or $(SEED),1)

# Unbounded, shrinking each new input would take most of the time.
fuzz: ## Fuzz each parser for FUZZTIME
	go test ./internal/policy -run '^$$' -fuzz FuzzRead -fuzzminimizetime 100x -fuzztime $(or $(FUZZTIME),1m)
	go test ./internal/dump -run '^$$' -fuzz FuzzLoad -fuzzminimizetime 100x -fuzztime $(or $(FUZZTIME),1m)

bench: ## Run the benchmarks and redraw the charts; PARTS=planner,matrix picks some
	@go run ./test/bench $(if $(PARTS),-parts=$(PARTS))

bench-packing: tools ## Play days beside Karpenter; RELEASE=path also plays them with that binary
	@go -C hack/tools/karpenter list tool > /dev/null; go run ./hack/program karpenter > /dev/null
	go build ./...
	@go run -exec "$(CURDIR)/hack/loopback-only" ./test/bench -parts=packing -packing.release=$(RELEASE)

lint: ## Run go vet, golangci-lint, helm lint and actionlint
	go vet -tags=interop ./...
	$(call tool,golangci-lint) run ./...
	$(call tool,helm) lint --strict --quiet $(CHART)
	$(call tool,actionlint) .github/workflows/*.yaml

generate: ## Regenerate the CRDs, schemas, deep copies, kustomize base and flag reference
	$(call tool,controller-gen) object crd:allowDangerousTypes=true paths=./api/... output:crd:dir=config/crd/bases
	go run ./hack/schema
	for kind in podgroupcosts rankingprofiles; do cp config/crd/bases/downrank.dev_$$kind.yaml $(CHART)/files/$$kind.yaml; done
	{ echo '# Generated from the Helm chart by "make generate".'; \
	  KUBECONFIG=/dev/null $(call tool,helm) template downrank $(CHART) --namespace downrank-system --set crd.install=false \
	  | grep -v -e '^# Source: ' -e '^$$'; } > config/default/operator.yaml
	go run ./hack/reference > docs/flags.md

verify: ## Fail if generated files or go.mod are out of date
	@state() { find api config docs -type f -print0 | sort -z | xargs -0 sha256sum; }; \
	before="$$(state)"; $(MAKE) --no-print-directory generate; \
	diff <(echo "$$before") <(state) || { echo 'Generated files were out of date; commit the result of "make generate".'; exit 1; }
	go mod tidy -diff

dist: ## Build the binaries, chart, install.yaml, krew manifest and checksums into dist/
	go run ./hack/release -version=$(VERSION) -image=$(IMAGE) dist

image: ## Build dist/downrank-image.tar, an OCI archive, with no Docker engine
	go run ./hack/release -version=$(VERSION) -image=$(IMAGE) image
