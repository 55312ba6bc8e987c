# An image that holds only the static binary. Run packaging/build first, and give
# the folder of the binary as the context:
#
#   docker build -f packaging/Dockerfile -t decant dist/linux-amd64_linux_amd64_v1
#   docker run -p 8199:8199 -p 9199:9199 -v decant:/data decant serve --controller http://pinot:9000
#
# It has no Java, so it cannot run the quickstart's own Pinot.

FROM scratch
COPY decant /decant
COPY --chown=65532:65532 data /data
USER 65532:65532
WORKDIR /data
ENV DECANT_LISTEN=:8199 DECANT_ADMIN_LISTEN=:9199 DECANT_DATA_DIR=/data TMPDIR=/data
VOLUME /data
EXPOSE 8199 9199
ENTRYPOINT ["/decant"]
CMD ["--help"]
