# From the top of the checkout:
#
#   docker build -f examples/Dockerfile -t tailrace .
#
# docs/install.md shows how to run it.

FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-wasip2
WORKDIR /source
COPY . .
RUN cargo install --locked --path host --features vendored --root /installed

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/tailrace tailrace \
    && install -d -o tailrace -g tailrace /var/lib/tailrace
COPY --from=build /installed/bin/tailrace /usr/local/bin/
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# The state file and the cache of plugins are here.
WORKDIR /var/lib/tailrace
VOLUME /var/lib/tailrace
ENTRYPOINT ["tailrace"]
CMD ["run"]
