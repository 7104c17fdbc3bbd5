"""TensorFlow's tests run in an environment of their own, through CTest."""

collect_ignore = ["08-tensorflow"]
