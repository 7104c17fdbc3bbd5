"""add2 as a TensorFlow op, and as a Keras layer."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

__all__ = ["Add2", "add2"]

_built_for = Path(__file__).with_name("built_for_tensorflow.txt").read_text()
if _built_for != tf.__version__:  # before the linker can answer with an undefined symbol
    raise ImportError(
        f"{__name__} was built for TensorFlow {_built_for}, but this is TensorFlow "
        f"{tf.__version__}; build it again with this one"
    )
_op = tf.load_op_library(str(Path(__file__).with_name("_C.so"))).Add2Tf


def add2(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Return ``a + b`` for two float tensors of the same shape and dtype.

    Raises:
        tf.errors.InvalidArgumentError: The shapes differ.
    """
    try:
        return _op(a=a, b=b)
    except ValueError:  # while tracing, that is what the shape function raises
        of_a, of_b = (tf.convert_to_tensor(x).shape for x in (a, b))
        if of_a.is_compatible_with(of_b):
            raise
        message = f"add2: b has shape {of_b} but a has shape {of_a}"
        raise tf.errors.InvalidArgumentError(None, None, message) from None


# [gradient]
@tf.RegisterGradient("Add2Tf")
def _gradient(op: tf.Operation, grad: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """It is made of nothing but differentiable operations, so higher derivatives follow."""
    return grad, grad


# [/gradient]


# [layer]
@keras.saving.register_keras_serializable("add2_tf")
class Add2(keras.layers.Layer):  # type: ignore[misc]
    """Adds a list of two tensors."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.supports_jit = False  # XLA has no kernel for the op, and on a GPU Keras would use XLA

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        return add2(*inputs)


# [/layer]
