# shellcheck shell=bash
# Sourced by the scripts: installs missing Debian or Ubuntu packages, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cores=$(nproc)
venv=$root/build/venv

windows_packages=(gcc-mingw-w64-x86-64-posix libz-mingw-w64-dev llvm)
wine_packages=(wine64 wine64-preloader clang clang-tools lld)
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

has_apt() {
    command -v apt-get >/dev/null
}

# One unreachable third-party source fails the update, but need not stop an install.
update_package_lists() {
    [[ -z ${WINOFUSE_LISTS_UPDATED-} ]] || return 0
    as_root apt-get update -qq >&2 || echo "apt-get update failed; going on anyway" >&2
    export WINOFUSE_LISTS_UPDATED=1
}

# Whether a package is installed, or this release has it.
is_available() {
    is_installed "$1" && return
    has_apt && update_package_lists && apt-cache show "$1" 2>/dev/null | grep '^Filename:' >/dev/null
}

# install_missing PACKAGE...
install_missing() {
    if ! has_apt; then
        echo "There is no apt-get, so the equivalents of these must be installed already: $*" >&2
        return
    fi
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 \
        install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# install_build_packages [EXTRA_PACKAGE...]. CUDA is optional and never installed.
install_build_packages() {
    install_missing build-essential cmake ninja-build zlib1g-dev ocl-icd-opencl-dev \
        opencl-headers libclblast-dev "$@"
}

# install_test_packages [EXTRA_PACKAGE...]. Tests skip a tool that this release lacks.
install_test_packages() {
    local package packages=(file git groff-base libcmocka-dev locales pkg-config python3-dev
        python3-venv)
    # Clang 19 is the first that knows AMD's gfx12. LLVM has the sanitizers' symbolizer.
    if is_available clang-19; then
        packages+=(clang-19 libclang-rt-19-dev llvm-19)
    else
        packages+=(clang libclang-rt-dev llvm)
    fi
    for package in oclgrind rocm-device-libs libigc1 libigdfcl1; do
        if is_available $package; then
            packages+=("$package")
        fi
    done
    install_build_packages "${packages[@]}" "$@"
}

# Intel's offline compiler. Its package also holds a driver, which AddressSanitizer cannot load, so
# it is only unpacked.
unpack_ocloc() {
    local folder=$root/build/ocloc
    if [[ -d $folder/usr ]] || command -v ocloc >/dev/null || ! is_available intel-opencl-icd; then
        return
    fi
    say "Unpacking ocloc in build/ocloc/"
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq intel-opencl-icd && dpkg -x ./*.deb . && rm ./*.deb)
}

# Only conda-forge packages it. Without it, its tests report a skip.
install_intel_runtime() {
    local folder=$root/build/intel-opencl
    if [[ -d ${WINOFUSE_INTEL_OPENCL:-$folder}/etc/OpenCL/vendors || $(uname -m) != x86_64 ]] ||
        ! command -v micromamba >/dev/null; then
        return
    fi
    say "Installing Intel's OpenCL CPU runtime in build/intel-opencl/"
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge \
        'intel-opencl-rt<=2026.2.0'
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

# configure FOLDER [CMAKE_OPTION...]. A folder that is already configured keeps its generator.
configure() {
    local folder=$root/$1 generator=()
    say "Building $1/"
    shift
    [[ -f $folder/CMakeCache.txt ]] || generator=(-G Ninja)
    cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >&2
}

# build FOLDER [CMAKE_OPTION...]
build() {
    configure "$@"
    cmake --build "$root/$1" --parallel "$cores" >&2
}

# build_sanitized [TARGET...]. With Clang, it has the fuzzers too.
build_sanitized() {
    local folder=$root/build-sanitize compiler
    compiler=$(command -v clang-19 || command -v clang || command -v cc)
    # CMake would drop the other options if it saw the compiler change.
    grep -sq "^CMAKE_C_COMPILER:.*=$compiler\$" "$folder/CMakeCache.txt" ||
        rm -rf "$folder"/{CMakeCache.txt,CMakeFiles}
    configure build-sanitize -DCMAKE_C_COMPILER="$compiler" -DCMAKE_BUILD_TYPE=Sanitize \
        -DWINOFUSE_TESTS=ON -DWINOFUSE_SANITIZE=ON -DWINOFUSE_WERROR=ON \
        -DWINOFUSE_TEST_CACHE="$root/build/test-cache"
    cmake --build "$folder" --parallel "$cores" --target "${@:-all}" >&2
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

install_in_build_folder() {
    install_python_packages
    install_intel_runtime
}

# prepare_checks [EXTRA_PACKAGE...] installs what the tests need, and builds them. Scripts that are
# started afterwards skip this, so they can run side by side.
prepare_checks() {
    [[ -z ${WINOFUSE_PREPARED-} ]] || return 0
    install_missing python3-venv
    in_background install_in_build_folder
    install_test_packages "$@"
    unpack_ocloc
    build build -DWINOFUSE_TESTS=ON -DWINOFUSE_WERROR=ON
    finish_background
    export WINOFUSE_PREPARED=1
}
