"""Minimise the sum of a² + b² by gradient descent, with add2 doing the addition."""

import tensorflow as tf

from add2_tf import add2


def main() -> None:
    tf.random.set_seed(0)
    a, b = (tf.Variable(tf.random.normal([1024])) for _ in range(2))
    for step in range(51):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(add2(a**2, b**2))
        for variable, grad in zip((a, b), tape.gradient(loss, [a, b]), strict=True):
            variable.assign_sub(0.1 * grad)
        if step % 10 == 0:
            print(f"step {step:2}  loss {float(loss):.3e}")


if __name__ == "__main__":
    main()
