"""The chapters' pictures. The first two draw requests that the profiler has recorded."""

import itertools
import json
from collections import Counter

from canvas import Canvas

from ladder_cli.shell import ROOT


def _words(kernel: str, kind: str) -> list[int]:
    """Return the 4-byte word that each lane wants in a kernel's worst request."""
    kernels = json.loads((ROOT / "examples/09-gpu-matmul/counts.json").read_bytes())["kernels"]
    return [int(offset) // 4 for offset in kernels[kernel]["worst_requests"][kind].split()]


def sectors() -> Canvas:
    canvas, y = Canvas(262), 14
    for kind, line in (("global_load", "in(row, column)"), ("global_store", "out(column, row)")):
        lane_at = {word: lane for lane, word in enumerate(_words("transpose_naive", kind))}
        moved = sorted({word // 8 for word in lane_at})
        canvas.title(y, f"{line} moves {len(moved)} sectors")
        for (n, sector), i in itertools.product(enumerate(moved), range(8)):
            lane = lane_at.get(8 * sector + i, "")
            x = 8 + n % 4 * 108 + 12.5 * i
            canvas.box(x, y + 12 + n // 4 * 20, 12.5, 15, "red" if lane == "" else "blue", lane)
        y += 36 + 20 * (len(moved) // 4)
    canvas.title(250, "A number is a lane's float. Red is moved, and not wanted.")
    return canvas


def banks() -> Canvas:
    canvas, y = Canvas(196), 14
    for kernel, array in (("shared_tile", "tile[32][32]"), ("padded_tile", "tile[32][33]")):
        taken: Counter[int] = Counter()
        lane_at = {}
        for lane, word in enumerate(_words(f"transpose_{kernel}", "shared_load")):
            lane_at[taken[word % 32], word % 32] = lane
            taken[word % 32] += 1
        turns = max(taken.values())
        canvas.title(y, f"A column of {array} takes {turns} wavefront{'s' * (turns > 1)}")
        for turn, bank in itertools.product(range(min(turns, 4)), range(32)):
            label = lane_at.get((turn, bank), "")
            style = "" if label == "" else "red" if turn else "blue"
            canvas.box(8 + 13.25 * bank, y + 12 + 18 * turn, 13.25, 15, style, label)
        y += 22 + 18 * min(turns, 4)
        if turns > 4:
            canvas.title(y, f"and {turns - 4} more")
            y += 26
    canvas.title(184, "Columns are banks, rows are wavefronts, and numbers are lanes.")
    return canvas


def tiles_along_k() -> Canvas:
    canvas = Canvas(306)
    matrices = {"A": (60, 174, 3, 4), "B": (232, 10, 4, 3), "C": (232, 174, 3, 3)}
    for name, (x, y, rows, columns) in matrices.items():
        for row, column in itertools.product(range(rows), range(columns)):
            step, is_used = (column, row == 1) if name == "A" else (row, column == 1)
            style, label = (
                ("orange" if step == 1 else "blue", f"{step + 1}") if is_used else ("", "")
            )
            if name == "C":
                style, label = "green" if (row, column) == (1, 1) else "", ""
            canvas.box(x + 36 * column, y + 36 * row, 36, 36, style, label)
        canvas.text(x - 14 if name == "A" else x + 36 * columns + 14, y + 18 * rows, name)
    canvas.arrow(60, 162, 204, 162)
    canvas.text(132, 151, "K")
    canvas.arrow(220, 10, 220, 154)
    canvas.text(209, 82, "K")
    for n, line in enumerate(["Green is one block's part of C.", "In step 2, the orange tiles"]):
        canvas.title(30 + 20 * n, line)
    canvas.title(70, "are in its shared memory.")
    canvas.title(296, "Each tile is 32 × 32.")
    return canvas


def register_tiles() -> Canvas:
    canvas = Canvas(226)
    for left, columns, version in ((70, 1, 4), (250, 8, 5)):
        canvas.text(left + 8 * columns - 8, 14, f"Version {version}")
        for j in range(columns):
            canvas.box(left + 16 * j, 28, 16, 16, "orange", "b")
        for i in range(8):
            canvas.box(left - 22, 50 + 16 * i, 16, 16, "blue", "a")
            for j in range(columns):
                canvas.box(left + 16 * j, 50 + 16 * i, 16, 16, "green")
        canvas.text(left + 8 * columns - 8, 194, f"{8 + columns} numbers read")
        canvas.text(left + 8 * columns - 8, 212, f"{8 * columns} multiply-adds")
    return canvas


def warp_tiles() -> Canvas:
    canvas = Canvas(364)
    canvas.title(14, "A block's 128 × 128, in 8 warps")
    for warp in range(8):
        x, y = 8 + warp % 4 * 48, 28 + warp // 4 * 96
        canvas.box(x, y, 48, 96, "orange" * (warp == 3), warp)
    canvas.arrow(204, 76, 266, 76)
    canvas.text(352, 14, "A warp's 64 × 32")
    for lane, down, across in itertools.product(range(32), (0, 32), (0, 16)):
        row = (lane // 8 * 2 + lane // 2 % 2) * 4 + down  # as in 7_warp_tiles.cu
        column = (lane // 4 % 2 * 2 + lane % 2) * 4 + across
        style = "green" if lane == 5 else "orange"
        canvas.box(272 + 5 * column, 28 + 5 * row, 20, 20, style, lane)
    for down, across in itertools.product((0, 160), (0, 80)):
        canvas.box(272 + across, 28 + down, 80, 160, "frame")
    canvas.title(262, "A small square is 4 × 4 elements,")
    canvas.title(282, "with the number of its lane.")
    canvas.title(302, "Green is one thread's 64 sums.")
    return canvas


def fragment() -> Canvas:
    canvas = Canvas(316)
    for row, column in itertools.product(range(16), range(8)):
        lane = row % 8 * 4 + column // 2  # from the PTX ISA, for mma.m16n8k16
        canvas.box(30 + 24 * column, 16 + 18 * row, 24, 18, "green" * (lane == 5), lane)
    lines = ["The 16 × 8 sums of one", "mma.sync, each with the", "lane that holds it."]
    for n, line in enumerate([*lines, "", "Green is lane 5's", "four registers."]):
        canvas.text(246, 110 + 20 * n, line, "start")
    return canvas


def swizzle() -> Canvas:
    canvas = Canvas(262)
    for left, is_swizzled in ((44, False), (252, True)):
        canvas.text(left + 88, 14, "At chunk ^ (k % 8)" if is_swizzled else "In order")
        for k, chunk in itertools.product(range(8), range(8)):
            place = chunk ^ k if is_swizzled else chunk
            style = "" if chunk else "blue" if is_swizzled or k == 0 else "red"
            canvas.box(left + 22 * place, 28 + 22 * k, 22, 22, style, chunk)
        canvas.text(left + 88, 218, "1 wavefront" if is_swizzled else "8 wavefronts")
    for k in range(8):
        canvas.text(38, 39 + 22 * k, f"k = {k}", "end")
    canvas.title(248, "Chunk 0 of eight rows is read together. Each column is 4 banks.")
    return canvas


def pipeline() -> Canvas:
    canvas = Canvas(162)
    for stage in range(3):
        canvas.text(58, 47 + 34 * stage, f"stage {stage}", "end")
    for step in range(4):
        canvas.text(110 + 92 * step, 14, f"step {step}")
        for ahead, (verb, style) in enumerate(
            [("multiply", "green"), ("in flight", "blue"), ("fetch", "orange")]
        ):
            tile = step + ahead
            canvas.box(66 + 92 * step, 32 + 34 * (tile % 3), 88, 30, style, f"{verb}: {tile}")
    canvas.title(148, "The numbers count the pairs of tiles along K.")
    return canvas


def shuffle_tree() -> Canvas:
    canvas, numbers = Canvas(206), [3, 1, 4, 1, 5, 9, 2, 6]
    canvas.text(118, 12, "lane", "end")
    for row, distance in enumerate((4, 2, 1, 0)):
        y = 26 + 50 * row
        for lane, number in enumerate(numbers):
            x = 128 + 38 * lane
            canvas.box(x, y, 32, 22, "blue", number)
            if row == 0:
                canvas.text(x + 16, 12, lane)
            if distance:
                canvas.arrow(x + 16, y + 22, 144 + 38 * (lane % distance), y + 50)
        if distance:
            canvas.title(y + 36, f"shuffle_down by {distance}")
            numbers = [numbers[lane] + numbers[lane + distance] for lane in range(distance)]
    return canvas


def partial_sums() -> Canvas:
    canvas = Canvas(196)
    for x, name in ((68, "grad * n"), (222, "partial_sums"), (376, "grad_weight")):
        canvas.text(x, 14, name)
    for group, style in enumerate(("blue", "orange", "green")):
        y = 28 + 48 * group
        for column in range(8):
            for row in range(3):
                canvas.box(12 + 14 * column, y + 14 * row, 14, 14, style)
            canvas.box(166 + 14 * column, y + 14, 14, 14, style)
        canvas.arrow(128, y + 21, 162, y + 21)
        canvas.arrow(282, y + 21, 316, 91 + 6 * group)
    for column in range(8):
        canvas.box(320 + 14 * column, 90, 14, 14)
    canvas.text(145, 184, "a block for each group")
    canvas.text(320, 184, "the second kernel")
    return canvas


def attention_tiles() -> Canvas:
    canvas = Canvas(310)
    canvas.text(230, 14, "tiles of keys and values")
    canvas.text(62, 66, "queries")
    canvas.text(394, 66, "output")
    for i in range(4):
        y = 80 + 44 * i
        canvas.box(110 + 60 * i, 28, 60, 24, "orange" * (i == 1), i)
        canvas.box(42, y, 40, 44, "blue" * (i == 2), i)
        canvas.box(374, y, 40, 44, "blue" * (i == 2), i)
        for j in range(4):
            label = "skipped" if j > i else "in part" if j == i else "now" * ((i, j) == (2, 1))
            style = "empty" if j > i else "green" if label == "now" else ""
            canvas.box(110 + 60 * j, y, 60, 44, style, label)
    canvas.text(230, 66, "scores")
    canvas.arrow(86, 204, 370, 204)
    canvas.title(274, "Of the scores, only the green tile exists at this moment.")
    canvas.title(294, "The mask hides the diagonal in part, and all above it.")
    return canvas


def strides() -> Canvas:
    canvas, styles = Canvas(190), ("blue", "orange")
    canvas.text(110, 14, "a, with strides (3, 1)")
    canvas.text(320, 14, "a.T, with strides (1, 3)")
    for n in range(6):
        row, column = divmod(n, 3)
        canvas.box(68 + 28 * column, 42 + 28 * row, 28, 28, styles[row], n)
        canvas.box(292 + 28 * row, 28 + 28 * column, 28, 28, styles[row], n)
        canvas.box(136 + 28 * n, 136, 28, 28, styles[row], n)
    canvas.arrow(110, 102, 150, 132)
    canvas.arrow(310, 116, 292, 132)
    canvas.text(220, 178, "the one array in memory")
    return canvas
