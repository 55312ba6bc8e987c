# UNTESTED: this image has never been built or run.
#
#   docker build -t decant .
#   docker run -p 8199:8199 -p 9199:9199 -v decant:/data decant serve --controller http://pinot:9000
#
# It has no Java, so it cannot run the quickstart's own Pinot.

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/decant ./cmd/decant && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/decant /decant
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV DECANT_LISTEN=:8199 DECANT_ADMIN_LISTEN=:9199 DECANT_DATA_DIR=/data TMPDIR=/data
VOLUME /data
EXPOSE 8199 9199
ENTRYPOINT ["/decant"]
CMD ["--help"]
