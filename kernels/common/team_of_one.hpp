#pragma once

#include <atomic>

#include "kernels/common/team.hpp"

#ifdef __clang__
#define GPUPROC_INDEPENDENT_TURNS
#else
#define GPUPROC_INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif

namespace gpuproc {

/// A team of one thread, whose loops the compiler vectorises.
struct CpuTeam {
  static constexpr int kSize = 1;
  static constexpr int rank = 0;

  static bool leads() { return true; }
  static void sync() {}
  static double* shared_memory() { return nullptr; }
  static void add(double& total, double value) { total += value; }
  static void set_bits(unsigned& word, unsigned bits) {
    std::atomic_ref(word).fetch_or(bits, std::memory_order_relaxed);
  }

  static void each(Range range, const auto& visit) {
    GPUPROC_INDEPENDENT_TURNS
    for (Index i = range.begin; i < range.end; ++i) visit(i);
  }

  /// Each four make one vector, so their loop must not be unrolled before it is vectorised.
  static void each_in_fours(Index count, const auto& visit) {
    for (Index four = 0; four < count / 4; ++four) {
      GPUPROC_INDEPENDENT_TURNS
      _Pragma("GCC unroll 1") for (Index lane = 0; lane < 4; ++lane) visit(four, lane);
    }
  }

  static void each_by_warp(Range range, const auto& visit) {
    for (Index i = range.begin; i < range.end; ++i) visit(i, CpuTeam());
  }

  template <class T>
  static T reduce(Range range, T total, const auto& combine, const auto& value) {
    GPUPROC_INDEPENDENT_TURNS
    for (Index i = range.begin; i < range.end; ++i) total = combine(total, value(i));
    return total;
  }

  /// The compiler may not reorder a sum, so its lanes are spelled out.
  template <int Count>
  static Doubles<Count> sums(Range range, const auto& values) {
    constexpr int kLanes = 8;
    double lanes[Count][kLanes] = {};
    Index i = range.begin;
    for (; i + kLanes <= range.end; i += kLanes) {
      _Pragma("GCC unroll 1") for (int lane = 0; lane < kLanes; ++lane) {
        const Doubles<Count> terms = values(i + lane);
        for (int k = 0; k < Count; ++k) lanes[k][lane] += terms[k];
      }
    }
    Doubles<Count> totals{};
    for (; i < range.end; ++i) {
      const Doubles<Count> terms = values(i);
      for (int k = 0; k < Count; ++k) totals[k] += terms[k];
    }
    for (int k = 0; k < Count && range.size() >= kLanes; ++k) {
      for (const double lane : lanes[k]) totals[k] += lane;
    }
    return totals;
  }

  template <class T>
  static T scan(Range range, T total, const auto& combine, const auto& value, const auto& store) {
    for (Index i = range.begin; i < range.end; ++i) store(i, total = combine(total, value(i)));
    return total;
  }
};

}  // namespace gpuproc
