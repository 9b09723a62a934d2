# Set-up that the other scripts share.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/sievefs

fail() {
  echo "$0: $*" >&2
  exit 1
}

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing.
install_packages() {
  local missing=() package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  command -v apt-get >/dev/null || fail "this needs apt; elsewhere, see docs/install.md"
  echo "installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

install_linters() {
  install_packages clang-format-22 clang-tidy-22 flake8 mypy shellcheck
}

# The option that gives clang the standard library of our GCC, which need not be the system's.
gcc_for_clang() {
  local compiler
  read -ra compiler <<<"${CXX:-g++}"
  echo "--gcc-install-dir=$(dirname "$("${compiler[@]}" -print-libgcc-file-name)")"
}

# Installs NAME=VERSION from conda-forge, once, and prints its folder.
conda_package() {
  local folder=$tools/${1/=/-}
  if [[ ! -e $folder/.complete ]]; then
    command -v micromamba >/dev/null ||
      fail "$1 comes from conda-forge; install micromamba (https://mamba.readthedocs.io)"
    rm -rf "$folder"
    micromamba create -q -y -p "$folder" --override-channels -c conda-forge "$1" >&2 ||
      fail "cannot install $1"
    touch "$folder/.complete"
  fi
  echo "$folder"
}

spark_home() {
  local folder
  install_packages default-jdk-headless
  folder=$(conda_package pyspark=4.1.2) || exit
  realpath "$folder"/lib/python3.*/site-packages/pyspark | head -n 1
}

# Builds TARGETS, or everything, in build/VARIANT: release, asan, tsan, libfuse-3.17, oldest or
# fuzz.
build() {
  local variant=$1 folder=$root/build/$1 options=() libfuse library
  shift
  install_packages meson ninja-build pkgconf fuse3 libabsl-dev libbz2-dev libfuse3-dev \
    libgmock-dev libgtest-dev libisal-dev liblz4-dev liblzma-dev libpugixml-dev libre2-dev \
    libsnappy-dev libspdlog-dev libtomlplusplus-dev libutf8proc-dev libxxhash-dev libzstd-dev \
    nlohmann-json3-dev
  case $variant in
    release) ;;
    asan) options=("-Db_sanitize=address,undefined" -Doptimization=1 -Dcpp_args=-g1) ;;
    tsan) options=(-Db_sanitize=thread -Doptimization=1 -Dcpp_args=-g1) ;;
    libfuse-3.17)
      libfuse=$(conda_package libfuse3=3.17.4) || exit
      options=("-Dpkg_config_path=$libfuse/lib/pkgconfig")
      ;;
    oldest)
      # This is the libfuse of Ubuntu 22.04 and RHEL 9. Any meson warns of a feature that is newer
      # than the meson_version in meson.build, and here that is fatal.
      libfuse=$(conda_package libfuse=3.10.4) || exit
      options=("-Dpkg_config_path=$libfuse/lib/pkgconfig" -Dtests=disabled --fatal-meson-warnings)
      ;;
    fuzz)
      install_packages clang-22 libclang-rt-22-dev
      library=$(gcc_for_clang)
      local -x CXX="clang++-22 $library"
      options=("-Db_sanitize=address,undefined" -Db_lundef=false -Doptimization=1 -Dfuzzer=true
        "-Dcpp_args=-g1 -fsanitize=fuzzer-no-link -fno-sanitize-recover=all")
      ;;
    *) fail "unknown build '$variant'; choose release, asan, tsan, libfuse-3.17 or oldest" ;;
  esac
  [[ -z ${CI:-} ]] || options+=(--werror)
  mkdir -p "$folder"
  (
    flock 9
    [[ -e $folder/build.ninja ]] || meson setup "$folder" "$root" "${options[@]}" >&2
    ninja -C "$folder" -n "$@" | grep -q 'no work to do' || ninja -C "$folder" "$@" >&2
  ) 9>"$folder.lock"
}

# Runs a command as root, for at most SECONDS, with mounts and processes of its own. None of them
# outlives it.
isolated() {
  local seconds=$1
  shift
  as_root timeout --foreground --signal KILL "$seconds" \
    unshare --mount --pid --fork --kill-child --mount-proc "$@"
}

# Runs a command. If it fails without saying so in the JUnit file REPORT, as in a crash, this writes
# the failure there; if it writes no report, its exit status is one test.
report_to() {
  local report=$1 verdict=
  shift
  "$@" || verdict='<failure/>'
  if [[ ! -s $report ]] || { [[ -n $verdict ]] && ! grep -qE '<(failure|error)' "$report"; }; then
    [[ -z $verdict ]] || echo "FAILED: $*" >&2
    rm -f "$report"
    echo "<testcase>$verdict</testcase>" >"$report"
  fi
}

tally() {
  /usr/bin/python3 -B "$root/scripts/tally.py" "$@"
}
