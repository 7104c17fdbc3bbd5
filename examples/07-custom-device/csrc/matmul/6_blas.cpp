// Version 6: call a library. The work is in telling it the layout, and in sharing the cores.
#include <algorithm>
#include <climits>
#include <stdexcept>
#include <vector>

#include "matmul.h"

#if defined(WITH_BLAS_scipy)
#define CBLAS(name) scipy_cblas_##name
#define SET_THREADS scipy_openblas_set_num_threads
#elif defined(WITH_BLAS_mkl)
#define CBLAS(name) cblas_##name
#define SET_THREADS MKL_Set_Num_Threads
#else
#define CBLAS(name) cblas_##name
#define SET_THREADS openblas_set_num_threads
#endif

// Declared here, because pip's MKL comes without its headers.
template <class T>
using Gemm = void(int order, int a_form, int b_form, int m, int n, int k, T alpha, const T* a,
                  int a_stride, const T* b, int b_stride, T beta, T* c, int c_stride);
extern "C" {
Gemm<float> CBLAS(sgemm);
Gemm<double> CBLAS(dgemm);
void SET_THREADS(int count);
}

namespace matmul {

#if defined(WITH_BLAS)
namespace {

constexpr int kRowMajor = 101, kAsItIs = 111, kTransposed = 112;

// BLAS takes a matrix with its rows or its columns in one piece. Any other is copied.
template <class T>
struct Operand {
  std::vector<T> copy;
  const T* data;
  int form = kAsItIs, stride;

  Operand(Matrix<T> x, Index rows, Index columns)
      : data(x.data), stride(static_cast<int>(columns)) {
    if (x.column_stride == 1 && x.row_stride >= columns && x.row_stride <= INT_MAX) {
      stride = static_cast<int>(x.row_stride);
    } else if (x.row_stride == 1 && x.column_stride >= rows && x.column_stride <= INT_MAX) {
      form = kTransposed;
      stride = static_cast<int>(x.column_stride);
    } else {
      copy.resize(rows * columns);
      for (Index n = 0; n < rows * columns; ++n) copy[n] = x(n / columns, n % columns);
      data = copy.data();
    }
  }
};

Gemm<float>* gemm_for(float /*type*/) { return CBLAS(sgemm); }
Gemm<double>* gemm_for(double /*type*/) { return CBLAS(dgemm); }

}  // namespace

template <class T>
void blas(const Product<T>& p, const Threads& threads) {
  if (p.m == 0 || p.n == 0 || p.k == 0) return naive(p, threads);  // BLAS refuses strides of 0
  if (std::max({p.m, p.n, p.k}) > INT_MAX) {
    throw std::runtime_error(
        "matmul: kernel 'blas' counts in 32 bits, and a side is too long for that");
  }
  const Operand<T> a(p.a, p.m, p.k), b(p.b, p.k, p.n);
  const int m = static_cast<int>(p.m), n = static_cast<int>(p.n), k = static_cast<int>(p.k);
  SET_THREADS(threads.count);
  gemm_for(T{})(kRowMajor, a.form, b.form, m, n, k, 1, a.data, a.stride, b.data, b.stride, 0, p.c,
                n);
}
#else
template <class T>
void blas(const Product<T>& /*p*/, const Threads& /*threads*/) {
  throw std::runtime_error(
      "matmul: kernel is 'blas', but this build found none; pip install scipy-openblas32 and build "
      "again");
}
#endif

template void blas(const Product<float>&, const Threads&);
template void blas(const Product<double>&, const Threads&);

}  // namespace matmul
