"""The order of the chapters. The front page, the sidebar and each chapter's first line show it."""

from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parents[1]


class Chapter(NamedTuple):
    page: str
    hours: str  # a guess, with the exercises
    needs: str = ""  # earlier pages, with spaces between them


PARTS = {
    "1. CUDA from zero": [
        Chapter("00-1-threads", "1"),
        Chapter("00-2-hardware", "¼", "00-1-threads"),
        Chapter("00-3-memory", "2", "00-2-hardware"),
        Chapter("00-4-together", "3", "00-3-memory"),
        Chapter("00-5-models", "1½", "00-4-together"),
        Chapter("00-6-bugs", "¾", "00-4-together"),
        Chapter("no-gpu", "½", "00-3-memory"),
    ],
    "2. Bind it and ship it": [
        Chapter("01-add2-jit", "1", "00-1-threads"),
        Chapter("02-setuptools", "1", "01-add2-jit"),
        Chapter("03-cmake", "1", "02-setuptools"),
    ],
    "3. Make it fast": [
        Chapter("estimates", "½", "00-2-hardware no-gpu"),
        Chapter("04-cuda-graphs", "1½", "01-add2-jit"),
        Chapter("05-fused-optim", "2", "03-cmake"),
        Chapter("06-fused-reduction", "2", "00-4-together 05-fused-optim"),
        Chapter("09-gpu-matmul", "3", "00-5-models no-gpu"),
        Chapter("09-tensor-cores", "1½", "09-gpu-matmul"),
    ],
    "4. A real model": [
        Chapter("10-softmax-norm", "2", "03-cmake 06-fused-reduction"),
        Chapter("your-own-op", "1", "10-softmax-norm"),
        Chapter("11-attention", "3", "09-gpu-matmul 10-softmax-norm"),
        Chapter("12-language-model", "1½", "10-softmax-norm"),
    ],
    "5. Triton and Hopper": [
        Chapter("13-triton", "2", "09-tensor-cores 11-attention"),
        Chapter("09-hopper", "2", "09-tensor-cores"),
    ],
    "Side trips": [
        Chapter("07-custom-device", "3", "02-setuptools 06-fused-reduction"),
        Chapter("08-tensorflow", "1", "02-setuptools"),
    ],
}
CHAPTERS = [chapter for part in PARTS.values() for chapter in part]


def title(page: str) -> str:
    return (DOCS / f"{page}.md").read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def link(page: str) -> str:
    return f"[{title(page)}]({page}.md)"


def short_link(page: str) -> str:
    """A rung goes by its number."""
    return f"[{title(page).partition(':')[0]}]({page}.md)"
