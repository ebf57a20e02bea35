#!/bin/sh
# Finds and repairs a fault of the ONNX Runtime that assay carries, and then verifies a healthy model.
# Usage: sh examples/demo.sh [PROGRAM], from the root of the repository.
program=${1:-assay}

expect() {
  wanted=$1
  shift
  printf '\n$ assay %s\n' "$*"
  "$program" "$@"
  status=$?
  if [ "$status" -ne "$wanted" ]; then
    echo "The demo expected exit status $wanted, and got $status." >&2
    exit 1
  fi
}

expect 1 verify examples/pad_then_pool.onnxtxt --engine ort:lib=bundled
mkdir -p assay-out
expect 0 repair examples/pad_then_pool.onnxtxt --engine ort:lib=bundled -o assay-out/fixed.onnx
expect 0 verify assay-out/fixed.onnx --engine ort:lib=bundled
printf '\nThat is a real bug in this ONNX Runtime. assay has found it, and has written a model that runs correctly.\n'
expect 0 verify examples/digits.onnx --inputs examples/digits.npz
