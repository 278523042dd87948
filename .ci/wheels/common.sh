# shellcheck shell=bash
# What building and testing wheels share.
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
repository=$PWD
# Tools and caches. In the checkout, setuptools would follow Wine's link to / in search of packages.
work=${XDG_CACHE_HOME:-$HOME/.cache}/pyml-wheels
read -ra pythons <<<"${PYTHONS:-3.11 3.12 3.13}"
PATH=$work/tools/bin:$PATH
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

if ! command -v micromamba >/dev/null; then
    echo "The wheels' compilers and Pythons come from conda-forge: install micromamba first." >&2
    exit 1
fi

# Arguments: a folder under $work, and what it is to hold. A new list replaces the folder.
provide() {
    local prefix=$work/$1
    shift
    [[ -f $prefix/provided && $(<"$prefix/provided") == "$*" ]] && return
    rm -rf "$prefix"
    CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$prefix" \
        --override-channels --channel conda-forge "$@"
    echo "$*" >"$prefix/provided"
}

provide_python() {
    provide "$1-$2" --platform "${1/windows/win}-64" "python=$2"
}

provide tools actionlint auditwheel ccache patchelf rsync uv
