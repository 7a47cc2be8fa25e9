# shellcheck shell=bash
# Sourced by the scripts: installs missing Debian or Ubuntu packages, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cores=$(nproc)
venv=$root/build/venv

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

# install_test_packages [EXTRA_PACKAGE...]
install_test_packages() {
    install_build_packages libcmocka-dev oclgrind python3-dev python3-numpy python3-venv "$@"
    install_python_packages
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

build_with_tests() {
    build build -DWINOFUSE_TESTS=ON -DWINOFUSE_WERROR=ON
}
