#include "ops/pulsed/lags/lag_geometry.hpp"

#include "core/log.hpp"

namespace gpuproc {
namespace {

constexpr Index kLongestFrame = Index{1} << 28;
constexpr Index kMostSystemBytes = 32 * kGiB;

std::vector<Index> edges_of(const Gates& gates, Index downsample) {
  std::vector<Index> edges;
  bool rounded = false;
  for (Index gate = 0; gate < length_of(gates.delays); ++gate) {
    const Index delay = gates.delays[gate];
    if (gate > 0 && delay <= gates.delays[gate - 1]) {
      throw UsageError(About{"ranges"},
                       "each gate of a lag profile reaches to the next, so the ranges must "
                       "increase; gate {} is at {}, after one at {}",
                       gate, gates.ranges[gate], gates.ranges[gate - 1]);
    }
    edges.push_back((delay + downsample / 2) / downsample);
    if (gate > 0 && edges[gate] == edges[gate - 1]) {
      throw UsageError(About{"ranges"},
                       "--downsample {0} makes one delay of the gates at {1} and {2} samples; "
                       "choose gates at least {0} samples apart",
                       downsample, gates.delays[gate - 1], delay);
    }
    rounded = rounded || delay % downsample != 0;
  }
  if (rounded) log::info("the gates' delays are rounded to multiples of {} samples", downsample);
  edges.push_back(edges.size() == 1 ? edges[0] + 1 : 2 * edges.back() - edges[edges.size() - 2]);
  return edges;
}

/// The most gates, counted from any one, that `span` consecutive lit times reach at once.
Index band_of(const std::vector<Index>& edges, Index span) {
  const Index gates = length_of(edges) - 1;
  Index band = 1;
  for (Index gate = 0; gate + band < gates; ++gate) {
    while (gate + band < gates && edges[gate + band] - edges[gate + 1] + 1 < span) ++band;
  }
  return band;
}

void require_within_limit(Index values, Index gates, Index lags) {
  if (values <= kMostSystemBytes / Index{sizeof(Complex128)}) return;
  throw UsageError(
      "the equations for {} gates and {} lags take more than the limit of {}; pass --downsample, "
      "or fewer --lags or --ranges",
      gates, lags, format_size(kMostSystemBytes));
}

}  // namespace

LagGeometry::LagGeometry(const PulseTrain& train, const LagOptions& options)
    : downsample(options.downsample),
      channels(train.channel_count()),
      decode(options.method == LagOptions::Method::decode),
      edges(edges_of(train.gates, downsample)),
      shown(gates()),
      nearest(shown),
      code{train.places.tx_offset / downsample,
           divide_up(train.places.tx_offset + train.code_length, downsample)} {
  const Index spacing = train.places.is_stream ? train.places.spacing / downsample : kHuge;
  if (options.scatter_end && !decode) {
    const Index received = train.places.recorded_with(0).size();
    add_guards(std::min(*options.scatter_end, received) / downsample, code.size(), 8);
    nearest = gates();
  } else if (!decode) {
    // The gates' own products reach a code's length beyond them. If the guards alone made echoes
    // overlap, they would fill the matrix for the sake of a few of those.
    const Index end = edges.back() + code.size() + 1;
    const Index overlap = edges.front() + spacing - code.size() - (downsample > 1 ? 1 : 0);
    add_guards(edges.back() <= overlap ? std::min(end, overlap) : end, 0, 4);
  }

  Index count = 0;
  for (const LagRun& run : options.lags) {
    count += std::min(divide_up(run.samples.size(), run.step.value_or(downsample)), kLongestFrame);
  }
  const Index reach = code.end + edges[nearest] + 1;
  if (reach + options.lags.back().samples.end / downsample > kLongestFrame) {
    throw UsageError(
        "the gates and lags reach over {} samples, which is the limit; pass --downsample",
        kLongestFrame);
  }
  require_within_limit(capped_product(count, BandSystem::values_for(gates(), 1)), gates(), count);

  // Another pulse's code lies askew on this one's downsampled times, and may take one more of them.
  const bool alone = spacing > reach;
  const Index code_times = code.size() + (alone || downsample == 1 ? 0 : 1);
  times = {alone ? code.begin + edges.front() : 0, reach};
  sent_times = {alone ? code.begin : -edges.back() - 2, code.end};
  most_lit =
      std::min(sent_times.size(),
               code_times * (alone ? 1 : sent_times.size() / std::max<Index>(spacing, 1) + 2));

  const bool echoes_overlap = spacing - code_times < edges.back() - edges.front();
  for (const LagRun& run : options.lags) {
    const Index step = run.step.value_or(downsample);
    for (Index samples = run.samples.begin; samples < run.samples.end; samples += step) {
      const Index lag = samples / downsample;
      const bool joins_pulses = lag + code_times > spacing;
      const Index width = decode           ? 1
                          : echoes_overlap ? gates()
                                           : band_of(edges, code_times - (joins_pulses ? 0 : lag));
      lags.push_back({static_cast<int>(lag), static_cast<int>(width), system_values});
      widest_band = std::max(widest_band, width);
      system_values += BandSystem::values_for(gates(), width);
      require_within_limit(system_values, gates(), count);
    }
  }
}

void LagGeometry::add_guards(Index end, Index fine, Index lasting) {
  const Index first = edges.back();
  Index width = first - edges[shown - 1];
  while (edges.back() < end) {
    if (edges.back() - first >= fine + lasting * width) width *= 2;
    edges.push_back(std::min(edges.back() + width, end));
  }
}

void LagGeometry::write_edges(int* out) const {
  for (const Index edge : edges) *out++ = static_cast<int>(edge - (times.begin - sent_times.begin));
}

LagGrid LagGeometry::grid(const Lag* device_lags, const int* device_edges) const {
  const auto narrow = [](Index value) { return static_cast<int>(value); };
  return {.lags = device_lags,
          .edges = device_edges,
          .lag_count = narrow(length_of(lags)),
          .gates = narrow(gates()),
          .shown_gates = narrow(shown),
          .nearest_gates = narrow(nearest),
          .times = narrow(times.size()),
          .sent_times = narrow(sent_times.size()),
          .sent_lead = narrow(times.begin - sent_times.begin),
          .longest_lag = narrow(longest_lag()),
          .widest_band = narrow(widest_band),
          .most_lit = narrow(most_lit),
          .decode = decode,
          .channels = narrow(channels)};
}

}  // namespace gpuproc
