# shellcheck shell=bash
# The part of .ci/run about installing: the tarball, a clone, the packages and conda.

package_suites() {
    suite "installing and packaging" "${work:?}/package" "${checkout:?}/test/package/run"
}
