version: "2"
run:
  build-tags: [outside]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, exptostd, intrange, misspell, modernize, nilerr, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
