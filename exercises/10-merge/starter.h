// Merge two threads' means and variances, as the online softmax merges maxima and sums.
// LayerNorm needs this. Either side may be empty, and the mean may be far larger than the spread.
// Measured from a point that is d away from its own mean, a side's squares grow by count * d².
#pragma once

struct Moments {
  double count, mean;
  double squares;  // the sum of (x - mean)²
};

inline Moments merge(Moments a, Moments b) {
  // Your turn: this is right only if the two means are the same.
  return {a.count + b.count, (a.mean + b.mean) / 2, a.squares + b.squares};
}
