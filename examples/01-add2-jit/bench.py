"""Check add2 against torch.add, then time the two side by side."""

from add2_jit import add2
from ladder_kit import add2_bench

if __name__ == "__main__":
    add2_bench.main("01-add2-jit", add2)
