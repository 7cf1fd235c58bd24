#include "ops/pulsed/cleaning/clutter.hpp"

#include "core/vectorise.hpp"
#include "kernels/pulsed/band_solver.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"

namespace gpuproc {
namespace {

constexpr Index kPiece = 32 * kKiB;

/// All is in double precision: the amplitudes of an oversampled code's delays nearly cancel.
GPUPROC_VECTORISED void add_scaled(Complex128 factor, const Complex128* __restrict values,
                                   Index count, Complex128* __restrict sums) {
  for (Index i = 0; i < count; ++i) {
    sums[i].re += factor.re * values[i].re - factor.im * values[i].im;
    sums[i].im += factor.re * values[i].im + factor.im * values[i].re;
  }
}

/// What was sent that can reach some positions at some delays. Unknown codes count as zero.
class Sent {
 public:
  Sent(const PulseTrain& train, Range positions, Range delays)
      : positions_(positions),
        delays_(delays),
        times_{positions.begin - delays.end, positions.end - delays.begin},
        values_(times_.size()) {
    read_sent(train, times_, values_.data());
    zero_non_finite(values_.data(), times_.size());
  }

  [[nodiscard]] bool is_silent() const { return all_zero(values_.data(), times_.size()); }
  /// What reaches `position` at delay number `index`.
  [[nodiscard]] Complex128 at(Index position, Index index) const {
    return widened(values_[position - delays_.begin - index - times_.begin]);
  }

  /// Calls visit(sample, delays, place) for each sample that is not zero, with the numbers of the
  /// delays at which it reaches the positions, and the place among those where the first does.
  void for_each_sample(const auto& visit) const {
    for (Index time = times_.begin; time < times_.end; ++time) {
      const Complex64 sample = values_[time - times_.begin];
      if (sample.re == 0 && sample.im == 0) continue;
      const Range reached = intersect(positions_, shifted(delays_, time));
      if (reached.empty()) continue;
      visit(widened(sample), shifted(reached, -time - delays_.begin),
            reached.begin - positions_.begin);
    }
  }

 private:
  Range positions_;
  Range delays_;
  Range times_;
  std::vector<Complex64> values_;
};

/// What some positions add to the normal equations.
struct Piece {
  Range positions;
  std::optional<Sent> sent;
  std::vector<Range> runs;
  std::vector<Complex128> first_column;
  std::vector<Complex128> right_side;

  void correlate(const PulseTrain& train, Range delays, Complex64 less) {
    const Sent& known = sent.emplace(train, positions, delays);
    if (known.is_silent()) return;
    std::vector<Complex64> samples(positions.size());
    read_flat(*train.echo, positions, samples.data());
    runs = finite_runs(usable_runs(train, positions), positions, samples.data());
    std::vector<Complex128> received(positions.size());
    std::vector<Complex128> nearest(positions.size());
    for (const Range run : runs) {
      for (Index at = run.begin; at < run.end; ++at) {
        received[at - positions.begin] = widened(samples[at - positions.begin] - less);
        nearest[at - positions.begin] = known.at(at, 0);
      }
    }
    first_column.resize(delays.size());
    right_side.resize(delays.size());
    known.for_each_sample([&](Complex128 sample, Range some, Index place) {
      add_scaled(conj(sample), &nearest[place], some.size(), &first_column[some.begin]);
      add_scaled(conj(sample), &received[place], some.size(), &right_side[some.begin]);
    });
  }
};

/// One step down a diagonal of the normal matrix moves every run by a sample. So an entry differs
/// from the one before it only by terms at the runs' edges, and only the first row needs a sum
/// over all samples.
class NormalEquations {
 public:
  NormalEquations(Index size, Index width)
      : values_(BandSystem::values_for(size, width)),
        system_{values_.data(), static_cast<int>(size), static_cast<int>(width)} {}

  void add(const Piece& piece) {
    if (!piece.sent || piece.runs.empty()) return;
    for (Index k = 0; k < system_.width; ++k) {
      system_.row(0)[k] = system_.row(0)[k] + conj(piece.first_column[k]);
    }
    for (Index i = 0; i < system_.size; ++i) {
      system_.right_side(i) = system_.right_side(i) + piece.right_side[i];
    }
    for (const Range run : piece.runs) {
      add_edge(*piece.sent, run.begin - 1, 1);
      add_edge(*piece.sent, run.end - 1, -1);
    }
  }

  std::vector<Complex128> solve() {
    for (Index i = 1; i < system_.size; ++i) {
      add_scaled({1, 0}, system_.row(i - 1), system_.band_of(i), system_.row(i));
    }
    // A little damping keeps the amplitudes small where the delays cannot be told apart.
    double largest = 0;
    for (Index i = 0; i < system_.size; ++i) largest = std::max(largest, system_.row(i)->re);
    for (Index i = 0; i < system_.size; ++i) system_.row(i)->re += 1e-12 * largest;
    return solve_on_host(system_);
  }

 private:
  void add_edge(const Sent& sent, Index position, double sign) {
    edge_.resize(system_.size - 1);
    for (Index i = 0; i + 1 < system_.size; ++i) edge_[i] = sent.at(position, i);
    for (Index i = 0; i + 1 < system_.size; ++i) {
      if (power(edge_[i]) == 0) continue;
      add_scaled(conj(edge_[i]) * sign, &edge_[i], system_.band_of(i + 1), system_.row(i + 1));
    }
  }

  std::vector<Complex128> values_;
  BandSystem system_;
  std::vector<Complex128> edge_;
};

}  // namespace

Index ClutterFit::bytes_for(Index delays) {
  return BandSystem::values_for(delays, delays) * Index{sizeof(Complex128)};
}

ClutterFit::ClutterFit(const PulseTrain& train, Range pulses, Range delays, Complex64 less,
                       ThreadPool& pool)
    : train_(train), delays_(delays), pool_(pool) {
  // Two delays share a sample only within a code's length, or through two pulses.
  const bool alone = !train.is_stream || train.least_spacing - train.code_length >= delays.size();
  NormalEquations equations(delays.size(),
                            alone ? std::min(delays.size(), train.code_length) : delays.size());
  const GateWindows gates(train.gates.delays, train.code_length);
  std::vector<Piece> pieces;
  const auto add_pieces = [&] {
    pool.for_each(length_of(pieces), [&](Index i) { pieces[i].correlate(train, delays, less); });
    for (const Piece& done : pieces) equations.add(done);
    pieces.clear();
  };
  for_each_valid_pulse(train, gates, pulses, pool, [&](Index pulse) {
    const Index end = train.echo_start(pulse) + delays.end + train.code_length;
    const Range own = intersect(own_samples(train, pulse), {0, end});
    for (Index i = 0; i < divide_up(own.size(), kPiece); ++i) {
      pieces.push_back({piece(own, kPiece, i)});
      if (length_of(pieces) >= Index{2} * pool.threads()) add_pieces();
    }
  });
  add_pieces();
  amplitudes_ = equations.solve();
}

void ClutterFit::subtract(Range positions, Complex64* samples) const {
  pool_.for_each_piece(positions.size(), kPiece, [&](Range some) {
    const Sent sent(train_, shifted(some, positions.begin), delays_);
    if (sent.is_silent()) return;
    std::vector<Complex128> fit(some.size());
    sent.for_each_sample([&](Complex128 sample, Range delays, Index place) {
      add_scaled(sample, &amplitudes_[delays.begin], delays.size(), &fit[place]);
    });
    for (Index i = some.begin; i < some.end; ++i) {
      samples[i] = narrowed(widened(samples[i]) - fit[i - some.begin]);
    }
  });
}

}  // namespace gpuproc
