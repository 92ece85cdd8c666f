name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: bash .ci/run

  release:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
      # For signing with no key.
      id-token: write
    env:
      VERSION: ${{ github.ref_name }}
      SOURCE: ${{ github.server_url }}/${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - uses: sigstore/cosign-installer@v3
      - uses: anchore/sbom-action/download-syft@v0
      - name: Name the image, in the lower case that registries ask for
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - run: make dist image
      - name: Make the SBOM
        run: |
          tar -xzf "dist/downrank_${VERSION}_linux_amd64.tar.gz" -C "$RUNNER_TEMP" downrank
          syft scan "file:$RUNNER_TEMP/downrank" --output spdx-json=dist/sbom.spdx.json
          (cd dist && sha256sum sbom.spdx.json >> checksums.txt)
      - name: Push and sign the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          skopeo copy --all --digestfile "$RUNNER_TEMP/digest" oci-archive:dist/downrank-image.tar "docker://$IMAGE:$VERSION"
          rm dist/downrank-image.tar
          reference="$IMAGE@$(cat "$RUNNER_TEMP/digest")"
          cosign sign --yes "$reference"
          cosign attest --yes --type spdxjson --predicate dist/sbom.spdx.json "$reference"
      - name: Sign the checksums and publish
        run: |
          cosign sign-blob --yes --bundle dist/checksums.txt.bundle dist/checksums.txt
          prerelease=false
          if [[ "$VERSION" == *-* ]]; then prerelease=true; fi
          gh release create "$VERSION" --prerelease="$prerelease" --verify-tag --generate-notes dist/*
