#pragma once

#include "core/index.hpp"
#include "kernels/fused/cube.hpp"

namespace gpuproc::fused {

/// How a block shares out transforms of length R * M * R: it has `Teams` of them in hand, and each
/// thread of a team takes `Rounds` pencils. Where registers allow, a pencil's first `Ahead` inputs
/// are loaded during the first pass of the pencil before, and the next `Early` during its own last
/// pass.
template <int R, int M, int Teams = 1, int Rounds = 1, int Ahead = 0, int Early = 0>
struct Scheme : Cube<R, M> {
  using Shape = Cube<R, M>;
  static constexpr int kTeams = Teams;
  static constexpr int kRounds = Rounds;
  static constexpr int kAhead = Ahead;
  static constexpr int kEarly = Early;
  static constexpr int kTeamSize = Teams == 1 ? round_up(divide_up(Shape::kPencils, Rounds), 32)
                                              : divide_up(Shape::kPencils, Rounds);
  static constexpr int kThreads = Teams * kTeamSize;
  static constexpr int kSharedBytes =
      (Shape::kTwiddles + Teams * Shape::kCells) * sizeof(Complex64);
  static_assert(Ahead == 0 || kTeamSize <= Shape::kPencils, "every thread loads ahead");
};

template <class... Items>
struct SchemeList {
  /// Calls visit(scheme) for each.
  template <class Visit>
  static void for_each(const Visit& visit) {
    (visit(Items()), ...);
  }
};

using Schemes = SchemeList<
    Scheme<8, 1, 16>, Scheme<10, 1, 16>, Scheme<8, 2, 8>, Scheme<10, 2, 8>, Scheme<5, 10, 5>,
    Scheme<16, 1, 8>, Scheme<20, 1, 8>, Scheme<10, 5, 5>, Scheme<8, 8, 4>, Scheme<10, 8, 2>,
    Scheme<10, 10, 2, 1, 5, 5>, Scheme<16, 4, 2>, Scheme<25, 2, 3>, Scheme<20, 5, 2>, Scheme<16, 8>,
    Scheme<25, 4, 2>, Scheme<20, 10>, Scheme<16, 16>, Scheme<25, 8>, Scheme<20, 20>, Scheme<32, 8>,
    Scheme<25, 16, 1, 2, 8, 9>, Scheme<25, 20, 1, 2, 8, 9>, Scheme<20, 40, 1, 2>,
    Scheme<32, 16, 1, 2, 12, 12>, Scheme<20, 50, 1, 4, 8, 9>, Scheme<25, 40, 1, 4, 10, 9>>;

template <class Visit>
void for_each_scheme(const Visit& visit) {
  Schemes::for_each(visit);
}

/// Decimated pulses go through scratch memory this many at a time.
constexpr Index kDecimatedPulses = 16;

}  // namespace gpuproc::fused
