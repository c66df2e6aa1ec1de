# The systems that strida is built for, and how to build and run for each from Linux on x86-64.
# Scripts source this in the checkout's root, with ./dev's environment.

root=$PWD
fetched=$root/build/fetched
deps=$root/build/deps
all_targets=(linux-x86_64)
launcher=$(command -v ccache || true)

# Installs packages from conda-forge into a folder, once.
# usage: fetch FOLDER PLATFORM PACKAGE...
fetch() {
  if [[ ! -e $1/complete ]]; then
    python "$root/cmake/fetch_packages.py" "$@"
    touch "$1/complete"
  fi
}

# usage: fetch_gcc PROCESSOR CONDA_PLATFORM
fetch_gcc() {
  local folder=$fetched/gcc-$1
  fetch "$folder" linux-64 "gxx_impl_$2 14.3.*" "sysroot_$2 2.28.*"
  # The file adds this folder to the run path of whatever is linked.
  rm -f "$folder"/lib/gcc/*/*/specs
  PATH=$PATH:$folder/bin
}

# Fetches a target's compiler, and sets:
#   toolchain       CMake's file for it
#   conda, uv, tag  the platform's names at conda-forge, for uv, and in a wheel's name
use_target() {
  target=$1 toolchain=$root/cmake/toolchains/$1.cmake
  case $1 in
    linux-x86_64)
      conda=linux-64 uv=x86_64-manylinux_2_28 tag=manylinux_2_28_x86_64
      fetch_gcc x86_64 $conda
      ;;
    *) echo "unknown target: $1; there are ${all_targets[*]}" >&2 && exit 2 ;;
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
