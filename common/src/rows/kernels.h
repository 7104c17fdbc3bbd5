// The row kernels, written once for the CPU and the GPU.
//
// A call is cut into tasks, mostly one for each row, and a *team* does a task. On a CPU that is one
// thread with its vector registers, and on a GPU, some threads of a block. A team has:
//
// - each(width, f), which calls f(at) on every piece of a row. at.load and at.store move the piece.
// - Lanes, the type that at.load gives.
// - sum(width, f) and max(width, f), which also give all the team the sum or maximum of f's lanes.
// - is_leader(), which is true in one of its threads.
// - sync(), which waits until all have made their stores.
// - is_class(target, classes): whether a target is in range. On a GPU, it asserts that.
#pragma once

#include "ladder/exp.h"
#include "ladder/rows.h"

#if defined(__CUDACC__) || defined(__HIP__)
#define LADDER_TEAM __device__
#else
#define LADDER_TEAM
#endif

namespace ladder::detail {

using Index = std::int64_t;

// How a call is cut up. A team that `reduces` needs more threads, so that whole warps can shuffle.
struct Tasks {
  Index count, width;
  bool reduces;
};

template <class T, class Team>
LADDER_TEAM void run_task(const RmsNorm& call, const Team& team, Index row) {
  using M = Math<T>;
  const T* x = call.x.at<T>(row);
  const auto* weight = static_cast<const T*>(call.weight);
  const M squares = team.sum(call.width, [&](auto at) { return at.load(x) * at.load(x); });
  const M inverse_rms = 1 / sqrt(scalar::Vec<M>(squares / M(call.width) + M(call.eps))).v;
  if (team.is_leader()) static_cast<M*>(call.inverse_rms)[row] = inverse_rms;
  T* out = call.out.at<T>(row);
  const M offset = M(call.offset);
  team.each(call.width,
            [&](auto at) { at.store(out, at.load(x) * inverse_rms * (at.load(weight) + offset)); });
}
inline Tasks tasks_of(const RmsNorm& call) { return {call.rows, call.width, true}; }

// With n = x * inverse_rms and g = grad * (weight + offset):
//   grad_x = (g - n * mean(g * n)) * inverse_rms,   grad_weight = the sum of grad * n over the rows
template <class T, class Team>
LADDER_TEAM void run_task(const RmsNormBackward& call, const Team& team, Index group) {
  using M = Math<T>;
  const auto* weight = static_cast<const T*>(call.weight);
  const M offset = M(call.offset);
  const Index first = call.rows * group / call.groups, end = call.rows * (group + 1) / call.groups;
  for (Index row = first; row < end; ++row) {
    const T *x = call.x.at<T>(row), *grad = call.grad.at<T>(row);
    const M inverse_rms = static_cast<const M*>(call.inverse_rms)[row];
    const auto n = [&](auto at) { return at.load(x) * inverse_rms; };
    const auto g = [&](auto at) { return at.load(grad) * (at.load(weight) + offset); };
    if (call.grad_x.data != nullptr) {
      const M mean = team.sum(call.width, [&](auto at) { return g(at) * n(at); }) / M(call.width);
      T* out = call.grad_x.at<T>(row);
      team.each(call.width, [&](auto at) { at.store(out, (g(at) - n(at) * mean) * inverse_rms); });
    }
    if (call.partial_sums != nullptr) {  // a thread meets the same columns in every row
      M* sums = static_cast<M*>(call.partial_sums) + group * call.width;
      team.each(call.width, [&](auto at) {
        const auto term = at.load(grad) * n(at);
        at.store(sums, row == first ? term : term + at.load(sums));
      });
    }
  }
}
inline Tasks tasks_of(const RmsNormBackward& call) { return {call.groups, call.width, true}; }

inline constexpr Index kSummedColumns = 128;  // in one task

template <class T, class Team>
LADDER_TEAM void run_task(const ColumnSums& call, const Team& team, Index task) {
  const Index first = task * kSummedColumns, rest = call.width - first;
  const auto* terms = static_cast<const Math<T>*>(call.terms) + first;
  team.each(rest < kSummedColumns ? rest : kSummedColumns, [&](auto at) {
    typename Team::Lanes sum = Math<T>(0);
    for (Index row = 0; row < call.rows; ++row) sum = sum + at.load(terms + row * call.width);
    at.store(static_cast<T*>(call.out) + first, sum);
  });
}
inline Tasks tasks_of(const ColumnSums& call) {
  return {(call.width + kSummedColumns - 1) / kSummedColumns, kSummedColumns, false};
}

template <class V>
LADDER_INLINE V sigmoid(V x) {
  return V(1) / (V(1) + exp(V(0) - x));
}

// Both activations are x * sigmoid(u). SiLU has u = x. GELU's approximation has 1 + tanh(u / 2),
// which is 2 * sigmoid(u), with u = 2 sqrt(2 / pi) (x + 0.044715 x³).
template <class M>
struct GateCurve {
  static constexpr M kLinear = 1.5957691216057308, kCubic = 0.044715 * 1.5957691216057308;
  Activation activation;

  template <class V>
  LADDER_INLINE V u(V x) const {
    return activation == Activation::kSilu ? x : x * (V(kLinear) + V(kCubic) * x * x);
  }
  template <class V>
  LADDER_INLINE V du_dx(V x) const {
    return activation == Activation::kSilu ? V(M(1)) : V(kLinear) + V(3 * kCubic) * x * x;
  }
};

template <class T, class Team>
LADDER_TEAM void run_task(const Swiglu& call, const Team& team, Index row) {
  const T *gates = call.gate.at<T>(row), *ups = call.up.at<T>(row);
  T* out = call.out.at<T>(row);
  const GateCurve<Math<T>> curve{call.activation};
  team.each(call.width, [&](auto at) {
    const auto gate = at.load(gates);
    at.store(out, gate * sigmoid(curve.u(gate)) * at.load(ups));
  });
}
inline Tasks tasks_of(const Swiglu& call) { return {call.rows, call.width, false}; }

// With s = sigmoid(u), the derivative of x * s is s * (1 + x * (1 - s) * du/dx).
template <class T, class Team>
LADDER_TEAM void run_task(const SwigluBackward& call, const Team& team, Index row) {
  const T *grads = call.grad.at<T>(row), *gates = call.gate.at<T>(row), *ups = call.up.at<T>(row);
  T* grad_gate = call.grad_gate.data != nullptr ? call.grad_gate.at<T>(row) : nullptr;
  T* grad_up = call.grad_up.data != nullptr ? call.grad_up.at<T>(row) : nullptr;
  const GateCurve<Math<T>> curve{call.activation};
  team.each(call.width, [&](auto at) {
    const typename Team::Lanes one = Math<T>(1), gate = at.load(gates), s = sigmoid(curve.u(gate));
    const auto grad_s = at.load(grads) * s, slope = one + gate * (one - s) * curve.du_dx(gate);
    if (grad_gate != nullptr) at.store(grad_gate, grad_s * at.load(ups) * slope);
    if (grad_up != nullptr) at.store(grad_up, grad_s * gate);
  });
}
inline Tasks tasks_of(const SwigluBackward& call) { return {call.rows, call.width, false}; }

template <class T, class Team>
LADDER_TEAM void run_task(const Rope& call, const Team& team, Index task) {
  // Heads vary fastest, as they do in the memory of a transformer's projections.
  const Index head = task % call.heads, tokens = task / call.heads;
  const Index token = tokens % call.length, batch = tokens / call.length, half = call.half;
  const T* x = call.x.at<T>(batch, head, token);
  const T *cos = call.cos.at<T>(batch, 0, token), *sin = call.sin.at<T>(batch, 0, token);
  T* out = call.out.at<T>(batch, head, token);
  // A pair is multiplied by [[cos_a, -sin_a], [sin_b, cos_b]]. Transposing swaps the corners.
  const T *upper = call.is_transposed ? sin + half : sin,
          *lower = call.is_transposed ? sin : sin + half;
  const Math<T> sign = call.is_transposed ? -1 : 1;
  team.each(half, [&](auto at) {
    const auto a = at.load(x), b = at.load(x + half);
    at.store(out, a * at.load(cos) - b * at.load(upper) * sign);
    at.store(out + half, b * at.load(cos + half) + a * at.load(lower) * sign);
  });
}
inline Tasks tasks_of(const Rope& call) {
  return {call.batch * call.heads * call.length, call.half, false};
}

// C's functions, because the instruction sets would share one copy of std::log. See simd.h.
LADDER_INLINE float log_of(float x) { return ::logf(x); }
LADDER_INLINE double log_of(double x) { return ::log(x); }

// See kStatistics. `top` is the largest logit, and `total` the sum of exp(logit - top).
template <class T, class Team, class M>
LADDER_TEAM void write_statistics(const CrossEntropy& call, const Team& team, Index row, M top,
                                  M total) {
  const T* logits = call.logits.at<T>(row);
  const Index target = call.target[row], width = call.width;
  const auto gap = [&](auto at) { return at.load(logits, top) - top; };
  const auto weight = [&](auto at) { return exp(at.load(logits, -INFINITY) - top); };
  const M weighted_gaps = team.sum(width, [&](auto at) { return weight(at) * gap(at); });
  const M squares = team.sum(width, [&](auto at) { return weight(at) * weight(at); });
  const M gaps = team.sum(width, gap);

  // The largest logit before the target's. A GPU's team reads up to 8 at once, so it stops short.
  const Index whole = target / 8 * 8;
  M rival = team.max(whole, [&](auto at) { return at.load(logits, -INFINITY); });
  for (Index i = whole; i < target; ++i)
    rival = widen(logits[i]) > rival ? widen(logits[i]) : rival;
  if (team.is_leader()) {
    M* out = static_cast<M*>(call.statistics) + row * kStatistics;
    out[0] = log_of(total) - weighted_gaps / total;
    out[1] = log_of(squares / (total * total));
    out[2] = top + gaps / M(width);
    out[3] = widen(logits[target]) == top && rival < top ? 1 : 0;
  }
  team.sync();  // all have read the logits before any of them becomes a gradient
}

// With p = softmax(logits), and q the target's distribution, the loss is -sum(q * log(p)), and its
// gradient is p - q.
template <class T, class Team>
LADDER_TEAM void run_task(const CrossEntropy& call, const Team& team, Index row) {
  using M = Math<T>;
  T* logits = call.logits.at<T>(row);
  const Index target = call.target[row], width = call.width;
  M& loss = static_cast<M*>(call.loss)[row];
  if (target == call.ignore_index) {
    if (team.is_leader()) loss = 0;
    if (call.grad != nullptr) team.each(width, [&](auto at) { at.store(logits, M(0)); });
    return;
  }
  if (!team.is_class(target, width)) return;

  // The largest logit is taken off, so that no exponential overflows.
  const M top = team.max(width, [&](auto at) { return at.load(logits, -INFINITY); });
  const M chosen = widen(logits[target]) - top;
  const auto weight = [&](auto at) { return exp(at.load(logits, -INFINITY) - top); };
  const M total = team.sum(width, weight);
  const M q_each = M(call.label_smoothing) / M(width), q_extra = M(1 - call.label_smoothing);
  const M all =
      q_each == 0 ? 0 : team.sum(width, [&](auto at) { return at.load(logits, top) - top; });
  if (team.is_leader()) loss = log_of(total) - q_extra * chosen - q_each * all;
  if (call.statistics != nullptr) write_statistics<T>(call, team, row, top, total);
  if (call.grad == nullptr) return;

  const M grad = static_cast<const M*>(call.grad)[row], scale = grad / total, shift = grad * q_each;
  team.each(width, [&](auto at) { at.store(logits, weight(at) * scale - shift); });
  team.sync();             // the leader overwrites what another member has just stored
  if (team.is_leader()) {  // subtracts before it rounds: p may be very near 1
    logits[target] = narrow<T>((exp(scalar::Vec<M>(chosen)).v / total - q_extra - q_each) * grad);
  }
}
inline Tasks tasks_of(const CrossEntropy& call) { return {call.rows, call.width, true}; }

// Applies a macro to each kind of call, to instantiate a template for them all.
#define LADDER_FOR_EACH_ROW_CALL(apply)                                                       \
  apply(RmsNorm) apply(RmsNormBackward) apply(ColumnSums) apply(Swiglu) apply(SwigluBackward) \
      apply(Rope) apply(CrossEntropy)

// The tasks [begin, end) on one CPU thread. Only the scalar variant takes float64.
template <Backend, class Call>
void run_tasks(const Call& call, Dtype dtype, Index begin, Index end);

}  // namespace ladder::detail
