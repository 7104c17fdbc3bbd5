#!/bin/sh
# The commands of "Start your own op". The tests run them, with CHECKOUT set, in an empty folder.
set -e

# [new]
"$CHECKOUT/ladder" new my_ops --from 03 --op bias_gelu --into my_ops
cd my_ops && git init --quiet
# [/new]

# [kernel]
git apply "$CHECKOUT/docs/walk/1-kernel.patch"
cp "$CHECKOUT/docs/walk/bias_gelu_cpu.cpp" common/src/bias_gelu/
# [/kernel]

# [binding]
git apply "$CHECKOUT/docs/walk/2-binding.patch"
# [/binding]

# [derivatives]
git apply "$CHECKOUT/docs/walk/3-derivatives.patch"
# [/derivatives]

# [prove]
git apply "$CHECKOUT/docs/walk/4-scripts.patch"
rm tests/test_bias_gelu_contract.py
cp "$CHECKOUT/docs/walk/test_bias_gelu.py" tests/
cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure
LADDER_BACKEND=gpu-sim PYTHONPATH=build/python python -m pytest -q tests/test_bias_gelu.py
# [/prove]
