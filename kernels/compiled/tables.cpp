#include "kernels/compiled/tables.hpp"

#include "kernels/fft/constants.hpp"
#include "kernels/fft/cpu_fft.hpp"

namespace gpuproc::compiled {
namespace {

Complex64 chirp_at(Index n, Index bins) { return unit_root(n * n, 2 * bins); }

/// The number of bins in the transform that a plan computes by its chirp.
Index chirp_bins(const Plan& plan) { return plan.joins() ? plan.bins : plan.row_bins(); }

}  // namespace

HostTables::HostTables(const Plan& plan) {
  for (int pass = 0; pass < plan.passes; ++pass) {
    for (int i = 0; i < plan.span(pass); ++i) add_root(i, plan.length / plan.bins_before(pass));
  }
  for (int i = 0; plan.split && i < plan.row_bins(); ++i)
    add_root(i, Index{plan.row_bins()} * plan.ways);
  const PencilOrder order = plan.order(plan.last());
  for (int pass = 0; pass < plan.passes; ++pass) {
    for (int i = 0; i < plan.bins_before(pass); ++i) {
      add_root(pass == plan.last() ? order[i].bin : i, plan.length / plan.span(pass));
    }
  }
  last_pass_ = values_.size();
  if (plan.chirp) add_chirp_spectrum(plan);
  if (plan.has_matrix()) add_matrix(plan.matrix());
  values_.resize(round_up(length_of(values_), 2));  // Codes may be loaded in pairs.
  factors_ = values_.size();
  const CodeLayout code = plan.code();
  for (Index row = 0; row < plan.codes_per_pulse(); ++row) {
    for (int place = 0; place < code.size(); ++place) {
      const Index n = code.sample_at(place);
      values_.push_back(plan.chirp ? chirp_at(n % chirp_bins(plan), chirp_bins(plan))
                                   : unit_root(n * row, plan.bins));
    }
  }
}

void HostTables::add_root(Offset exponent, Offset length) {
  values_.insert(values_.end(), {unit_root(exponent, length), unit_root(4 * exponent, length)});
}

void HostTables::add_chirp_spectrum(const Plan& plan) {
  const Index ways = plan.joins() ? plan.ways : 1;
  const Index length = plan.length * ways;
  const Index bins = chirp_bins(plan);
  std::vector<Complex64> chirp(length);
  for (Index n = 1 - std::min<Index>(plan.samples, bins); n < bins; ++n) {
    chirp[(n + length) % length] = conj(chirp_at(n, bins));
  }
  const std::vector<Complex64> spectrum = CpuFft(length)(std::move(chirp));
  const PencilOrder order = plan.order(plan.last());
  const int pencils = plan.pencils(plan.last());
  for (Index row = 0; row < ways; ++row) {
    for (int place = 0; place < plan.length; ++place) {
      const int bin = order[place % pencils].bin + place / pencils * pencils;
      values_.push_back(conj(spectrum[row + bin * ways]) * (1 / static_cast<float>(length)));
    }
  }
}

void HostTables::add_matrix(Matrix matrix) {
  for (Index share = 0; share < matrix.shares(); ++share) {
    for (Index j = 1; j <= matrix.prime / 2; ++j) {
      for (Index i = 0; i < matrix.bins(); ++i) {
        values_.push_back(unit_root(j * (share * matrix.bins() + i), matrix.prime));
      }
    }
  }
}

}  // namespace gpuproc::compiled
