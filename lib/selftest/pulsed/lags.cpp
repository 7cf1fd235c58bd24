#include "ops/pulsed/lags/lags.hpp"

#include <numbers>
#include <numeric>

#include "selftest/suites.hpp"

namespace gpuproc {
namespace {

struct LagCase {
  Index pulses;
  Index length;                 ///< The samples in a code.
  std::vector<Index> spacings;  ///< They repeat.
  std::vector<Index> edges;     ///< The delays at which the gates begin and end.
  Range lags;
  bool decode = false;
  std::optional<Index> max_memory;
  /// If more than 1, the job gets each sample so many times and on a carrier. It also looks for
  /// outliers then, of which there are none.
  Index oversampling = 1;
  Index guards = 0;  ///< The last gates, which are solved for but not asked for.
};

/// A stream of random samples, and the random codes that were sent during it.
struct Recording {
  explicit Recording(const LagCase& of) : codes(random_samples(of.pulses * of.length, 2)) {
    for (Index pulse = 0; pulse < of.pulses; ++pulse) {
      starts->push_back(length_of(sent));
      for (Index j = 0; j < of.spacings[pulse % length_of(of.spacings)]; ++j) {
        sent.push_back(j < of.length ? exact(codes[pulse * of.length + j]) : 0);
        places.push_back(std::max<Index>(0, j - of.length + 1));
      }
    }
    echo = random_samples(length_of(sent), 1);
  }

  /// Each sample's power: the mean at its place after the code, or of all later ones if few are
  /// there.
  [[nodiscard]] std::vector<double> powers() const {
    std::vector<double> sums(echo.size());
    std::vector<double> counts(echo.size());
    for (std::size_t t = 0; t < echo.size(); ++t) {
      sums[places[t]] += std::norm(exact(echo[t]));
      counts[places[t]] += 1;
    }
    const double mean =
        std::reduce(sums.begin() + 1, sums.end()) / std::reduce(counts.begin() + 1, counts.end());
    std::vector<double> each;
    each.reserve(places.size());
    for (const Index place : places)
      each.push_back(counts[place] < 100 ? mean : sums[place] / counts[place]);
    return each;
  }

  std::shared_ptr<std::vector<Index>> starts = std::make_shared<std::vector<Index>>();
  std::vector<Complex64> codes;
  std::vector<Exact> sent;
  std::vector<Index> places;
  std::vector<Complex64> echo;
};

using ExactRows = std::vector<std::vector<Exact>>;

/// Each row holds the normal matrix, the right side, and the identity.
ExactRows normal_equations(const LagCase& of, const Recording& recording, Index lag) {
  const Index size = length_of(of.edges);
  ExactRows rows(size, std::vector<Exact>(2 * size + 1));
  const std::vector<double> powers = recording.powers();
  const auto ambiguity = [&](Index time) {
    return time < 0 ? 0 : std::conj(recording.sent[time]) * recording.sent[time + lag];
  };
  for (Index t = of.edges.back() + 1; t + lag < length_of(recording.echo); ++t) {
    Index nearest = 0;
    while (nearest <= of.edges.back() + 1 && ambiguity(t - nearest) == 0.0) ++nearest;
    if (nearest < of.edges.front() || nearest > of.edges.back() + 1) continue;
    std::vector<Exact> model(size + 1);
    for (Index gate = 0; gate + 1 < size; ++gate) {
      for (Index d = of.edges[gate]; d < of.edges[gate + 1]; ++d) model[gate] += ambiguity(t - d);
    }
    model[size - 1] = 1;
    model[size] = std::conj(exact(recording.echo[t])) * exact(recording.echo[t + lag]);
    for (Index i = 0; i < size; ++i) {
      for (Index k = 0; model[i] != 0.0 && k <= size; ++k) {
        if (of.decode && k != i && k != size) continue;
        rows[i][k] += std::conj(model[i]) * model[k] / (powers[t] * powers[t + lag]);
      }
    }
  }
  for (Index i = 0; i < size; ++i) rows[i][size + 1 + i] = 1;
  return rows;
}

void reduce(ExactRows& rows) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Exact pivot = rows[i][i];
    for (Exact& value : rows[i]) value /= pivot;
    for (std::size_t other = 0; other < rows.size(); ++other) {
      const Exact factor = other == i ? 0 : rows[other][i];
      for (std::size_t k = 0; k < rows[i].size(); ++k) rows[other][k] -= factor * rows[i][k];
    }
  }
}

/// `samples` are rows that begin at `starts`, or one row if there is only one start.
std::vector<Complex64> oversampled(const std::vector<Complex64>& samples,
                                   const std::vector<Index>& starts, Index factor, double carrier) {
  const Index length = length_of(samples) / length_of(starts) * factor;
  std::vector<Complex64> more;
  for (Index i = 0; i < length_of(samples) * factor; ++i) {
    const auto time = static_cast<double>(starts[i / length] * factor + i % length);
    const Exact value =
        exact(samples[i / factor]) * std::polar(1.0, 2 * std::numbers::pi * carrier * time);
    more.push_back({static_cast<float>(value.real()), static_cast<float>(value.imag())});
  }
  return more;
}

std::unique_ptr<StrictSink> run_lags(const LagCase& of, const Recording& recording,
                                     LagOptions::Variance variance, Device& device) {
  const Index factor = of.oversampling;
  const double carrier = factor > 1 ? 0.13 : 0;
  const auto starts = std::make_shared<std::vector<Index>>(*recording.starts);
  for (Index& start : *starts) start *= factor;
  const PulseTrain train = make_train(
      PulseArray(memory_source("echo", {length_of(recording.echo) * factor},
                               oversampled(recording.echo, {0}, factor, carrier))),
      PulseArray(memory_source("tx", {of.pulses, of.length * factor},
                               oversampled(recording.codes, *recording.starts, factor, carrier))),
      make_gates({of.edges.begin(), of.edges.end() - 1 - of.guards}, static_cast<double>(factor),
                 "ranges"),
      {.starts = starts});
  LagOptions options{.lags = {{{of.lags.begin * factor, of.lags.end * factor}}},
                     .method = of.decode ? LagOptions::Method::decode : LagOptions::Method::invert,
                     .mix = carrier,
                     .downsample = factor,
                     .scatter_end = of.edges.back() * factor,
                     .variance = variance};
  options.complete(train);
  const CleaningOptions cleaning{.outliers = factor > 1 ? std::optional(100.0) : std::nullopt};
  return run_guarded(*make_lags(train, options, cleaning), device, {.max_memory = of.max_memory});
}

double lag_error(const LagCase& of, Device& device) {
  const Recording recording(of);
  const std::unique_ptr<StrictSink> output =
      run_lags(of, recording, LagOptions::Variance::independent, device);

  const Index gates = length_of(of.edges) - 1;
  RelativeError values;
  RelativeError variances;
  for (Index i = 0; i < of.lags.size(); ++i) {
    ExactRows rows = normal_equations(of, recording, of.lags.begin + i);
    reduce(rows);
    for (Index gate = 0; gate <= gates; ++gate) {
      const bool background = gate == gates;
      if (!background && gate >= gates - of.guards) continue;
      const Index place = background ? i : gate * of.lags.size() + i;
      const Exact value =
          exact(output->values<Complex64>(background ? "background" : "acf")[place]);
      const double variance =
          output->values<float>(background ? "background_variance" : "variance")[place];
      const double expected = rows[gate][gates + 2 + gate].real();
      values.add(value / std::sqrt(expected), rows[gate][gates + 1] / std::sqrt(expected));
      variances.add(variance / expected, 1);
    }
  }
  return std::max(values.value(), variances.value());
}

/// The noise and the codes keep each value for four samples, so that products share their errors.
/// There is no scatter, and so the whole ACF is an error. Returns how far its mean square over the
/// variance is from 1.
double variance_error(const LagCase& of, Device& device) {
  constexpr Index kHeld = 4;
  Recording recording(of);
  for (std::vector<Complex64>* samples : {&recording.echo, &recording.codes}) {
    for (Index i = 0; i < length_of(*samples); ++i) (*samples)[i] = (*samples)[i - i % kHeld];
  }
  const auto output = run_lags(of, recording, LagOptions::Variance::measured, device);
  const auto acf = output->values<Complex64>("acf");
  double sum = 0;
  for (Index i = 0; i < length_of(acf); ++i) {
    sum += power(acf[i]) / output->values<float>("variance")[i];
  }
  return std::abs(sum / static_cast<double>(acf.size()) - 1);
}

std::vector<Index> evenly(Index first, Index step, Index gates) {
  std::vector<Index> edges;
  for (Index i = 0; i <= gates; ++i) edges.push_back(first + i * step);
  return edges;
}

}  // namespace

Checks lag_checks() {
  const std::vector<std::pair<const char*, LagCase>> cases{
      {"one gate", {30, 2, {9}, {3, 4}, {1, 2}}},
      {"banded", {105, 7, {61}, evenly(8, 1, 37), {0, 5}}},
      {"a wide band", {13, 41, {150}, evenly(41, 1, 45), {1, 3}}},
      {"many pulses and gates", {70, 19, {190}, evenly(20, 1, 140), {2, 4}}},
      {"past shared memory", {9, 120, {400}, evenly(121, 1, 130), {1, 2}}},
      {"decoded", {21, 7, {61, 70}, evenly(8, 2, 13), {1, 7}, true}},
      {"uneven gates in little memory",
       {110, 5, {50}, {5, 6, 8, 13, 14, 30, 33, 36}, {1, 4}, false, 64 * kKiB}},
      {"overlapping echoes", {60, 4, {17, 29, 23}, evenly(5, 3, 21), {1, 3}}},
      {"mixed and downsampled", {40, 7, {61, 70}, evenly(8, 1, 37), {0, 5}, false, {}, 3}},
      {"downsampled by much", {12, 7, {61}, evenly(8, 1, 37), {1, 3}, false, {}, 25}},
      {"guard gates", {50, 7, {61}, evenly(8, 2, 19), {1, 5}, false, {}, 1, 6}},
      {"pulse to pulse", {40, 3, {20}, evenly(4, 1, 11), {19, 22}}}};
  Checks checks;
  for (const auto& [name, of] : cases) {
    checks.push_back({std::string("lags, ") + name, 1e-5,
                      [sizes = of](Device& device) { return lag_error(sizes, device); }});
  }
  for (const auto& [name, memory] : std::vector<std::pair<const char*, std::optional<Index>>>{
           {"measured variances", {}}, {"measured variances in little memory", 4 * kMiB}}) {
    const LagCase of{200, 24, {640}, evenly(24, 4, 140), {4, 20}, false, memory};
    checks.push_back({std::string("lags, ") + name, 0.2,
                      [of](Device& device) { return variance_error(of, device); }});
  }
  return checks;
}

}  // namespace gpuproc
