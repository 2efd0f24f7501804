# All five binaries in one image. From the top of the repository:
#   docker build -f deploy/Dockerfile -t incidentmesh .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOWORK=off GOFLAGS=-trimpath GOBIN=/out make install

# An MCP server on stdio needs an image that also has its program.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out /usr/local/bin
USER 65532:65532
ENV PATH=/usr/local/bin \
    INCIDENTMESH_CONFIG=/etc/incidentmesh/incidentmesh.yaml \
    INCIDENTMESH_SECRETS_DIR=/run/secrets \
    INCIDENTMESH_LISTEN=:3000
EXPOSE 3000
CMD ["incidentmesh", "serve"]
