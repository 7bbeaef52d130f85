version: "2"
run:
  build-tags: [outside]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, exptostd, intrange, misspell, modernize, nilerr, unconvert, unparam, usestdlibvars, wastedassign]
  disable: [govet] # go vet is a step of its own
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
