# shellcheck shell=bash
# Sourced by the scripts: installs missing Debian or Ubuntu packages, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cores=$(nproc)
venv=$root/build/venv

windows_packages=(gcc-mingw-w64-x86-64-posix libz-mingw-w64-dev)
aarch64_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)

say() {
    printf '\n== %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo: $*"
    fi
}

# install_missing PACKAGE...
install_missing() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get, so the equivalents of these must be installed already: $*" >&2
        return
    fi
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    # One unreachable third-party source fails the update, but need not stop the install.
    as_root apt-get update -qq >&2 || echo "apt-get update failed; trying to install anyway" >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# install_build_packages [EXTRA_PACKAGE...]. CUDA is optional and never installed.
install_build_packages() {
    install_missing build-essential cmake ninja-build zlib1g-dev ocl-icd-opencl-dev \
        opencl-headers libclblast-dev "$@"
}

install_python_packages() {
    local wanted=$root/scripts/requirements.txt
    cmp -s "$wanted" "$venv/requirements.txt" && return
    say "Installing Python packages in build/venv/"
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$wanted"
    cp "$wanted" "$venv/requirements.txt"
}

# A driver's ICD file can be there without its device, so this asks the built program.
ensure_opencl_device() {
    local devices
    devices=$("$root/build/winofuse" devices)
    grep -q '^opencl:' <<<"$devices" || install_missing pocl-opencl-icd
}

# build FOLDER [CMAKE_OPTION...]. A folder that is already configured keeps its generator.
build() {
    local folder=$root/$1 generator=()
    say "Building $1/"
    shift
    [[ -f $folder/CMakeCache.txt ]] || generator=(-G Ninja)
    cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >&2
    cmake --build "$folder" --parallel "$cores" >&2
}

# in_background COMMAND... runs it on the time that other work leaves free. Its output is kept back
# for finish_background, which returns its status. Leaving the script ends it.
in_background() {
    background_log=$(mktemp)
    set -m # a process group of its own, so that its children can be ended with it
    {
        renice -n 19 -p "$BASHPID" >/dev/null || true
        "$@"
    } </dev/null &>"$background_log" &
    set +m
    background_job=$!
    trap 'kill -- "-$background_job" 2>/dev/null; rm -f "$background_log"' EXIT
}

finish_background() {
    local status=0
    wait "$background_job" || status=$?
    trap - EXIT
    cat "$background_log" >&2
    rm "$background_log"
    return "$status"
}

# prepare_checks [EXTRA_PACKAGE...] installs what the tests need, and builds them. Scripts that are
# started afterwards skip this, so they can run side by side.
prepare_checks() {
    [[ -z ${WINOFUSE_PREPARED-} ]] || return 0
    install_build_packages file git groff-base libcmocka-dev oclgrind pkg-config python3-dev \
        python3-numpy python3-venv "$@"
    in_background install_python_packages
    build build -DWINOFUSE_TESTS=ON -DWINOFUSE_WERROR=ON
    finish_background
    export WINOFUSE_PREPARED=1
}
