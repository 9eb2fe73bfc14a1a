# Build from the repository's root: `make image`.
FROM scratch AS base
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/paddock"]
CMD ["serve"]

# --target prebuilt pulls nothing. Its context is the two files, which `make image-files` gathers.
FROM base AS prebuilt
COPY ca-certificates.crt /etc/ssl/certs/
COPY paddock /usr/local/bin/

FROM golang:1.26 AS compile
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN GOWORK=off make image-files VERSION=$VERSION

FROM base
COPY --from=compile /src/bin/image/ca-certificates.crt /etc/ssl/certs/
COPY --from=compile /src/bin/image/paddock /usr/local/bin/
