#include "kernels/compiled/tables.hpp"

#include "kernels/fft/constants.hpp"

namespace gpuproc::compiled {
namespace {

Complex64 chirp_at(Index n, Index bins) { return unit_root(n * n, 2 * bins); }

}  // namespace

HostTables::HostTables(const Plan& plan) {
  for (int pass = 0; pass < plan.passes; ++pass) {
    for (int i = 0; i < plan.span(pass); ++i) add_root(i, plan.length / plan.bins_before(pass));
  }
  for (int i = 0; plan.split && i < plan.length; ++i) add_root(i, Index{plan.length} * plan.ways);
  const PencilOrder order = plan.order(plan.last());
  for (int pass = 0; pass < plan.passes; ++pass) {
    for (int i = 0; i < plan.bins_before(pass); ++i) {
      add_root(pass == plan.last() ? order[i].bin : i, plan.length / plan.span(pass));
    }
  }
  last_pass_ = values_.size();
  if (plan.chirp) add_chirp_spectrum(plan);
  if (plan.has_matrix()) add_matrix(plan.matrix());
  split_ = start_pairs();
  if (plan.splits_by_matrix()) {
    for (Index i = 0; i < plan.bins; ++i) {
      values_.push_back(unit_root(i / plan.length * (i % plan.length), plan.bins));
    }
    start_pairs();
    add_matrix(plan.split_matrix());
  }
  factors_ = start_pairs();
  const CodeLayout code = plan.code();
  for (Index row = 0; row < plan.codes_per_pulse(); ++row) {
    for (int place = 0; place < code.size(); ++place) {
      const Index n = code.sample_at(place);
      values_.push_back(plan.chirp ? chirp_at(n, plan.bins) : unit_root(n * row, plan.bins));
    }
  }
}

void HostTables::add_root(Offset exponent, Offset length) {
  values_.insert(values_.end(), {unit_root(exponent, length), unit_root(4 * exponent, length)});
}

void HostTables::add_chirp_spectrum(const Plan& plan) {
  const Index length = Index{plan.length} * plan.ways;
  std::vector<Complex64> chirp(length);
  for (Index n = 1 - plan.samples; n < plan.bins; ++n) {
    chirp[(n + length) % length] = conj(chirp_at(n, plan.bins));
  }
  const std::vector<Complex64> spectrum = transform_once(chirp);
  const PencilOrder order = plan.order(plan.last());
  const int pencils = plan.pencils(plan.last());
  for (Index row = 0; row < plan.ways; ++row) {
    for (int place = 0; place < plan.length; ++place) {
      const int bin = order[place % pencils].bin + place / pencils * pencils;
      values_.push_back(conj(spectrum[row + Index{bin} * plan.ways]) *
                        (1 / static_cast<float>(length)));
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

std::size_t HostTables::start_pairs() {
  values_.resize(round_up(length_of(values_), 2));
  return values_.size();
}

}  // namespace gpuproc::compiled
