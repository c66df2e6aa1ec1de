# The systems that strida is built for, and how to build and run for each from Linux on x86-64.
# Scripts source this in the checkout's root, with ./dev's environment.

root=$PWD
fetched=$root/build/fetched
deps=$root/build/deps
all_targets=(linux-x86_64 linux-aarch64 windows-x86_64 macos-arm64)
launcher=$(command -v ccache || true)

# Installs packages from conda-forge into a folder, once.
# usage: fetch FOLDER PLATFORM PACKAGE...
fetch() {
  if [[ ! -e $1/complete ]]; then
    python "$root/cmake/fetch_packages.py" "$@"
    touch "$1/complete"
  fi
}

# usage: require PROGRAM_OR_FOLDER DEBIAN_PACKAGE
require() {
  if [[ ! -d $1 ]] && ! command -v "$1" > /dev/null; then
    echo "This step needs $1. On Debian: apt-get install $2" >&2
    exit 2
  fi
}

# usage: fetch_gcc PROCESSOR CONDA_PLATFORM
fetch_gcc() {
  local folder=$fetched/gcc-$1
  fetch "$folder" linux-64 "gxx_impl_$2 14.3.*" "sysroot_$2 2.28.*"
  # The file adds this folder to the run path of whatever is linked.
  rm -f "$folder"/lib/gcc/*/*/specs
  PATH=$PATH:$folder/bin
  sysroot=$folder/$1-conda-linux-gnu/sysroot
}

fetch_nvcc() {
  local toolkit=$fetched/cuda/nvidia/cu13
  uv pip install --quiet --python "$root/build/venv/bin/python" --target "$fetched/cuda" \
    --group "$root/pyproject.toml:nvcc"
  # nvcc and CMake look for these names, which a wheel cannot hold, as it has no links.
  ln -sfn lib "$toolkit/lib64"
  ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
  PATH=$toolkit/bin:$PATH
  # CMake would otherwise link the runtime of a toolkit that the machine has.
  export CUDAToolkit_ROOT=$toolkit
  # Machine code for each current family of chips, and PTX for later ones.
  export CUDAARCHS=${CUDAARCHS:-80-real;90-real;100-real;120}
}

# Fetches a target's compiler, and sets:
#   toolchain       CMake's file for it
#   conda, uv, tag  the platform's names at conda-forge, for uv, and in a wheel's name before auditwheel
#   dist, cuda      the folder for its wheels, and STRIDA_CUDA
use_target() {
  target=$1 toolchain=$root/cmake/toolchains/$1.cmake dist=$root/dist cuda=OFF
  case $1 in
    linux-x86_64-cuda)
      # Its wheel has the name of the one without CUDA.
      dist=$dist/cuda cuda=ON
      fetch_nvcc
      ;&
    linux-x86_64)
      conda=linux-64 uv=x86_64-manylinux_2_28 tag=linux_x86_64
      fetch_gcc x86_64 $conda
      ;;
    linux-aarch64)
      conda=linux-aarch64 uv=aarch64-manylinux_2_28 tag=linux_aarch64
      fetch_gcc aarch64 $conda
      ;;
    windows-x86_64)
      conda=win-64 uv=x86_64-pc-windows-msvc tag=win_amd64
      ;;
    macos-arm64)
      conda=osx-arm64 uv=aarch64-apple-darwin tag=macosx_14_0_arm64
      export MACOSX_DEPLOYMENT_TARGET=14.0
      ;;
    *) echo "unknown target: $1; there are ${all_targets[*]} linux-x86_64-cuda" >&2 && exit 2 ;;
  esac
}

# Sets `emulator` to the command that runs the target's programs here, if they need one.
use_emulator() {
  case $target in
    linux-aarch64)
      require qemu-aarch64-static qemu-user-static
      emulator=(qemu-aarch64-static -L "$sysroot")
      ;;
    windows-x86_64)
      require wine "wine wine64"
      # Wine's own C runtime lacks functions that NumPy needs, so Python's copy goes first.
      emulator=(env WINEPREFIX="$fetched/wine" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b" wine)
      ;;
    *) emulator=() ;;
  esac
}

# Fetches a Python without any packages, and sets `python_home`.
# usage: use_python CONDA_PLATFORM VERSION
use_python() {
  python_home=$fetched/python-$1-$2
  fetch "$python_home" "$1" "python $2.*"
}

# Installs Python packages for the target into a folder.
# usage: install_for_target FOLDER VERSION ARGUMENT...
install_for_target() {
  uv pip install --quiet --python "$root/build/venv/bin/python" --only-binary :all: \
    --python-platform "$uv" --target "$1" --python-version "${@:2}"
}
