"""Check add2 against tf.add, then time the two side by side."""

import argparse
import os

import tensorflow as tf

from add2_tf import add2
from ladder_kit import rows
from ladder_kit.timing import race


def measure(size: int, args: argparse.Namespace) -> rows.Row:
    a, b = tf.random.normal([size]), tf.random.normal([size])
    wait = tf.test.experimental.sync_devices if args.device == "cuda" else None
    calls = {"ours": lambda: add2(a, b), "tf.add": lambda: tf.add(a, b)}

    def check() -> None:
        assert tf.reduce_all(add2(a, b) == a + b), "the sums differ"

    name = f"add2, {size:,} element{'s' * (size > 1)}"
    row = rows.measure(
        name, os.cpu_count() or 1, check, lambda: race(dict(calls), rows.rounds(args), wait)
    )
    return row | {"bytes": 12 * size, "target": 0.9 if size == 1 << 20 and not wait else None}


def main() -> None:
    parser = rows.parser(__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--size", type=rows.positive, default=1 << 20, help="elements")
    args = parser.parse_args()
    hardware, backend = rows.processor(), "plain loop"
    if args.device == "cuda":
        if not (gpus := tf.config.list_physical_devices("GPU")):
            parser.error("argument --device: TensorFlow sees no GPU")
        hardware, backend = (
            tf.config.experimental.get_device_details(gpus[0])["device_name"],
            "cuda",
        )
    tf.config.set_soft_device_placement(False)  # or a missing GPU kernel would go unnoticed
    with tf.device("GPU:0" if args.device == "cuda" else "CPU:0"):
        done = (measure(size, args) for size in [args.size, *[1] * (not args.quick)])
        rows.finish(
            done,
            args,
            rung="08-tensorflow",
            backend=backend,
            hardware=hardware,
            tensorflow=tf.__version__,
        )


if __name__ == "__main__":
    main()
