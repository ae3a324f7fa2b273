# One image with the four programs and the nats-server that they are tested with.
#
#   docker build -f deploy/Dockerfile -t pinion .

FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOTOOLCHAIN=auto go build -trimpath -o /out/ ./cmd/... github.com/nats-io/nats-server/v2

# Commands of the bash tool have only what is installed here. Add your project's toolchain in an image built on this one.
FROM debian:stable-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 pinion \
    && install -d -o pinion -g pinion /data /workspaces
COPY --from=build /out/ /usr/local/bin/
COPY deploy/*.conf /etc/pinion/
USER pinion
CMD ["pinion", "--help"]
