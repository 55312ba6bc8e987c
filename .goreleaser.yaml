# What packaging/build makes. GoReleaser publishes nothing.
version: 2
project_name: decant

snapshot:
  version_template: "{{ .Env.DECANT_RELEASE }}"

builds:
  - &static
    id: linux-amd64
    targets: [linux_amd64]
    main: ./cmd/decant
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X decant/internal/version.stamped={{ .Version }}"]
  - <<: *static
    id: others
    targets: [linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    skip: '{{ isEnvSet "DECANT_ONLY_LINUX_AMD64" }}'

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files: [LICENSE, README.md, CHANGELOG.md, CONTRIBUTING.md, docs]

nfpms:
  - formats: [deb]
    maintainer: The Decant authors
    description: |-
      Materialized views for Apache Pinot, as a proxy
      Decant stands in for Pinot's broker and controller. It keeps
      pre-aggregated views fresh, and answers queries from them.
    license: Apache-2.0
    section: database
    priority: optional
    dependencies: [passwd]
    # Only decant quickstart needs these.
    suggests: [default-jdk-headless, maven]
    contents:
      - {src: packaging/debian/decant.service, dst: /usr/lib/systemd/system/decant.service, file_info: {mode: 0644}}
      - {src: packaging/debian/decant.env, dst: /etc/decant/decant.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: LICENSE, dst: /usr/share/doc/decant/copyright}
      - {src: /usr/share/doc/decant/copyright, dst: /usr/share/doc/decant/LICENSE, type: symlink}
      - {src: "*.md", dst: /usr/share/doc/decant/}
      - {src: docs, dst: /usr/share/doc/decant/docs, type: tree}
    scripts:
      postinstall: packaging/debian/postinst
      preremove: packaging/debian/prerm
      postremove: packaging/debian/postrm

checksum:
  name_template: checksums.txt
