FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=devel
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X github.com/downrank/downrank/cli.version=$VERSION" -o /downrank .

FROM gcr.io/distroless/static:nonroot
COPY --from=build /downrank /downrank
USER 65532:65532
ENTRYPOINT ["/downrank"]
