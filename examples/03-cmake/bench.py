"""Check add2 against torch.add, then time the two side by side."""

from add2_cmake import add2
from ladder_kit import add2_bench

if __name__ == "__main__":
    add2_bench.main("03-cmake", add2)
