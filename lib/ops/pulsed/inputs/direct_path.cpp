#include "ops/pulsed/inputs/direct_path.hpp"

#include <bit>

#include "kernels/fft/cpu_fft.hpp"
#include "kernels/reader/block.hpp"

namespace gpuproc {
namespace {

/// Reads `samples` of a stream, and pads them with zeros up to `size`. Samples that were not
/// recorded are zero too.
std::vector<Complex64> padded_samples(const PulseArray& stream, Range samples, Index size) {
  std::vector<Complex64> values(size);
  const Range known = intersect(samples, {0, stream.samples()});
  if (known.empty()) return values;
  read_box(stream.source(), stream.box_of({0, 1}, shifted({0, 1}, stream.channels().begin), known),
           &values[known.begin - samples.begin]);
  for (Complex64& value : values) value = finite_or_zero(value);
  return values;
}

/// The echo's correlation with some of the tx, at the lags from -reach to reach.
struct PathProfile {
  PathProfile(const PulseTrain& train, Range sent, Index farthest) : reach(farthest) {
    const Range heard{sent.begin - reach, sent.end + reach};
    const auto size = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(heard.size())));
    const CpuFft fft(size);
    std::vector<Complex64> cross = fft(padded_samples(train.echo, heard, size));
    const std::vector<Complex64> code = fft(padded_samples(train.tx, sent, size));
    const auto product = [&](Index k) { return conj(widened(cross[k])) * widened(code[k]); };
    double mean = 0;
    for (Index k = 0; k < size; ++k)
      mean += std::sqrt(power(product(k))) / static_cast<double>(size);
    // A level spectrum sharpens the peak, which for a quiet FM station is many samples wide.
    double most = 0;
    for (Index k = 0; k < size && mean > 0; ++k) {
      const double height = std::sqrt(power(product(k)));
      cross[k] = narrowed(product(k) * (1 / (height + 0.1 * mean)));
      most += height / (height + 0.1 * mean);
    }
    const std::vector<Complex64> lags = fft(std::move(cross));
    for (Index i = 0; i <= 2 * reach; ++i)
      shares.push_back(static_cast<float>(most > 0 ? power(widened(lags[i])) / most / most : 0));
  }

  [[nodiscard]] Index strongest() const {
    return std::ranges::max_element(shares) - shares.begin();
  }

  /// The lag of the earliest peak that has a quarter of the strongest one's power.
  [[nodiscard]] Index earliest(Index most_before) const {
    const Index top = strongest();
    Index place = std::max<Index>(0, top - most_before);
    while (place < top && (shares[place] < shares[top] / 4 || shares[place] < shares[place + 1]))
      ++place;
    return place - reach;
  }

  Index reach;
  /// At each delay, the share of the power that a single path without noise would give.
  std::vector<float> shares;
};

}  // namespace

std::optional<Index> find_direct_path(const PulseTrain& train, Index reach) {
  constexpr Index kSamples = 56 * kKiB;
  constexpr Index kNear = 4 * kKiB;
  constexpr Index kFarthest = 31 * kMiB;
  reach = std::min(reach, kFarthest);
  const Range chosen{train.places.start(train.next_recorded(0)),
                     train.places.start(train.pulse_count)};
  const Index count = std::min(kSamples, chosen.size());
  const Range sent =
      shifted({0, count}, chosen.begin + std::min(reach, (chosen.size() - count) / 2));
  const Index most_before = std::ranges::max(train.gates.delays);

  // Most receivers are in step, and a short look shows that.
  const PathProfile near(train, sent, std::min(reach, kNear));
  if (near.shares[near.strongest()] > 0.1) return near.earliest(most_before);
  const PathProfile all(train, sent, reach);
  double mean = 0;
  for (const float share : all.shares) mean += share / static_cast<double>(all.shares.size());
  // Noise passes its mean this many times at no lag, even where the streams overlap little.
  constexpr double kSignificant = 100;
  if (!(all.shares[all.strongest()] > kSignificant * mean)) return std::nullopt;
  return all.earliest(most_before);
}

}  // namespace gpuproc
