# What the benchmark scripts share. The peers and the data are kept in target/bench.
set -euo pipefail
cd "$(dirname "$0")/.."
work=target/bench
python=$work/venv/bin/python
[[ -x $python ]] || python3 -m venv $work/venv

install() {
  $python -m pip install -q --disable-pip-version-check "$@"
}

# make FOLDER COMMAND...: runs the command with the folder to fill as its last argument, unless that is done.
make() {
  [[ -d $1 ]] || { rm -rf "$1.part" && "${@:2}" "$1.part" && mv "$1.part" "$1"; }
}
