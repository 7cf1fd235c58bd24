#include "ops/pulsed/search/peak_grid.hpp"

#include <cstring>
#include <deque>

#include "ops/pulsed/detection/chances.hpp"
#include "ops/pulsed/detection/detector.hpp"
#include "ops/pulsed/search/screen.hpp"

namespace gpuproc::detect {
namespace {

/// Takes the peaks of a search of one period.
class PeakSink final : public Sink {
 public:
  explicit PeakSink(Index gates) { peaks.fill(std::vector<float>(gates)); }

  void write(const Block& block, const std::byte* data) override {
    if (block.dataset == 0) return;  // /pulses
    std::memcpy(&peaks[block.dataset - 1][block.entries.begin], data,
                block.elements() * sizeof(float));
  }

  Peaks peaks;
};

Motions motions_of(const SearchGrid& grid) {
  const double decimation = real(grid.options.decimation);
  const double per_acceleration = grid.chirp_per_acceleration() / (decimation * decimation);
  const Sequence& accelerations = *grid.options.accelerations;
  const double step = std::abs(accelerations.step * per_acceleration);
  const double fastest =
      std::min(0.5, kFastestTarget / std::abs(grid.velocity_per_frequency()) / decimation);
  const auto [lowest, highest] = grid.frequency_limits();
  const Span asked = grid.options.velocities ? Span{lowest / decimation, highest / decimation}
                                             : Span{-fastest, fastest};
  return {
      .asked = asked,
      .possible = {std::min(asked.low, -fastest), std::max(asked.high, fastest)},
      .resolves_repeats = true,
      // A single block says nothing of the frequency within it, so the grid took the slowest.
      .tie = grid.blocks == 1 ? 4 + std::log(decimation) : 0,
      .chirp = (accelerations[0] + accelerations[accelerations.count - 1]) / 2 * per_acceleration,
      .chirp_reach = step * real(accelerations.count) / 2,
      .chirp_step = accelerations.count > 1 ? step : 0,
      .chirp_margin = kHardestAcceleration * std::abs(per_acceleration)};
}

/// The peak over velocity and acceleration at each gate of one period.
class PeakGrid final : public Grid {
 public:
  /// The `peaks` may be those of the first gates only.
  PeakGrid(const Recording& recording, const SearchGrid& grid, const Screen& screen, Index number,
           Index valid_pulses, Peaks peaks)
      : Grid(recording, number, valid_pulses),
        grid_(grid),
        screen_(screen),
        delays_(period.train.gates.delays),
        peaks_(std::move(peaks)),
        states_(delays_.size(), State::stale) {
    std::fill_n(states_.begin(), peaks_.front().size(), State::fresh);
    for (std::vector<float>& map : peaks_) map.resize(delays_.size());
    motions = motions_of(grid);
    threshold = screen.threshold();
  }

  std::vector<Candidate> take_candidates() override {
    search_stale_gates();
    std::vector<Candidate> candidates;
    std::vector<Screen::Pick> picks = screen_.pick(peaks_, period.pulses(), residual);
    for (const Range places : std::exchange(crowds_, {})) {
      const auto gates = std::span(screen_.by_delay()).subspan(places.begin, places.size());
      const Index top = std::ranges::max(
          gates, {}, [this](Index gate) { return std::fmax(peaks_[kPeakPower][gate], 0); });
      std::erase_if(picks, [top](Screen::Pick pick) { return pick.gate == top; });
      if (std::isfinite(peaks_[kPeakPower][top])) picks.push_back({top, true});
    }
    for (const auto [gate, is_prominent] : picks) {
      if (states_[gate] != State::fresh) continue;
      candidates.push_back({.track = track_at(gate),
                            .delay = delays_[gate],
                            .power = peaks_[kPeakPower][gate],
                            .reach = reach_of(gate),
                            .is_prominent = is_prominent,
                            .may_be_on_ridge = period.pulses() > 2});
    }
    std::ranges::fill(states_, State::taken);
    return candidates;
  }

  Noise noise_at(const Fit& fit) override { return measure_noise(residual, fit.echo); }

  [[nodiscard]] bool detects(const Candidate& candidate, double power,
                             const Noise& noise) const override {
    const auto passes = [&noise](double value, double level) {
      return value > over_estimated_noise(level, noise.samples) * noise.power;
    };
    return passes(power, screen_.fit_threshold()) ||
           (passes(candidate.power, threshold) && power > candidate.power / 2);
  }

  [[nodiscard]] Range shadow_of(const Track& track, double /*snr*/) const override {
    return track.delays(period, period.length + kHalfTaps + grid_.walk.reach * grid_.walk.step);
  }

  /// A gate whose peak was too low with the echo in it has nothing that the echo could have hidden.
  void forget(Range delays, double noise) override {
    const Range places = screen_.places_of(delays);
    if (noise == 0 && !places.empty()) crowds_.push_back(places);
    // A level of few samples is uncertain, and holds a part of the peak itself.
    const double least = screen_.least() * (period.pulses() * period.length < kKiB ? 0.9 : 1);
    for (Index place = places.begin; place < places.end; ++place) {
      const Index gate = screen_.by_delay()[place];
      const double level = std::min<double>(noise, peaks_[kGateNoise][gate]);
      if (peaks_[kPeakPower][gate] > least * level) states_[gate] = State::stale;
    }
  }

 private:
  enum class State : char { stale, fresh, taken };

  void search_stale_gates() {
    std::vector<Index> gates;
    std::vector<Index> delays;
    for (const Index gate : screen_.by_delay()) {
      if (states_[gate] != State::stale) continue;
      gates.push_back(gate);
      delays.push_back(delays_[gate]);
    }
    if (gates.empty()) return;
    PeakSink sink(length_of(gates));
    const Index margin = grid_.walk.reach * grid_.walk.step;
    constexpr double kMostProductsOnHost = 7e6;
    period.recording.reruns.run(*make_search(residual.train(std::move(delays), margin), grid_),
                                sink, grid_.products * real(length_of(gates)) < kMostProductsOnHost,
                                period.recording.cache_bytes);
    for (std::size_t i = 0; i < gates.size(); ++i) {
      for (int map = 0; map < kPeakMaps; ++map) peaks_[map][gates[i]] = sink.peaks[map][i];
      states_[gates[i]] = State::fresh;
    }
  }

  [[nodiscard]] Track track_at(Index gate) const {
    const double decimation = real(grid_.options.decimation);
    return Track::from_start(
        period, real(delays_[gate]),
        peaks_[kPeakVelocity][gate] / grid_.velocity_per_frequency() / decimation,
        peaks_[kPeakAcceleration][gate] * grid_.chirp_per_acceleration() /
            (decimation * decimation),
        grid_.walk.reach > 0 ? grid_.delay_per_turn() : 0);
  }

  /// How far from a gate its target may be: up to the next gate, and at least two resolutions.
  [[nodiscard]] double reach_of(Index gate) const {
    const Range own = screen_.places_of({delays_[gate], delays_[gate] + 1});
    double reach = 2 * period.waveform->resolution;
    for (const Index place : {own.begin - 1, own.end}) {
      if (place < 0 || place >= length_of(delays_)) continue;
      reach = std::max(reach, real(std::abs(delays_[screen_.by_delay()[place]] - delays_[gate])));
    }
    return std::min(reach, real(period.length));
  }

  const SearchGrid& grid_;
  const Screen& screen_;
  const std::vector<Index>& delays_;
  Peaks peaks_;
  std::vector<State> states_;
  std::vector<Range> crowds_;  // The places of the gates beside targets on trial.
};

/// Such searches have many sizes, and none is worth compiling for.
SearchGrid for_few_gates(SearchGrid grid) {
  grid.options.compile_from = kHuge;
  return grid;
}

/// Gathers each period's peaks from the chunks that have its gates.
class PeakFollower final : public Follower {
 public:
  PeakFollower(const PulseTrain& train, const CleaningOptions& cleaning, const SearchGrid& grid,
               const Receivers* receivers, const Share& share, DetectionTable& table)
      : grid_(for_few_gates(grid)),
        table_(table),
        gates_(length_of(train.gates.delays)),
        period_(periods_beginning_in(share.rows, gates_).begin),
        screen_(train, grid_),
        recording_(train, cleaning,
                   {.period_length = *grid.options.coherent,
                    .walk = grid.walk.reach * grid.walk.step,
                    .mirrored = grid.options.flip_doppler,
                    .tx_is_conjugate = grid.options.no_conjugate,
                    .receivers = receivers},
                   share.device),
        detector_(recording_, share, periods_beginning_in(share.rows, gates_).size(),
                  gates_ * kDetectionBytesPerGate + kKiB) {}

  [[nodiscard]] Index datasets() const override { return 1 + kPeakMaps; }

  void see(const Block& block, const std::byte* data) override {
    if (block.dataset == 0) {
      const auto* counts = reinterpret_cast<const Index*>(data);
      valid_pulses_.insert(valid_pulses_.end(), counts, counts + block.entries.size());
      return;
    }
    chunk_[block.dataset - 1] = reinterpret_cast<const float*>(data);
    if (block.dataset < kPeakMaps) return;
    const Range whole{divide_up(block.entries.begin, gates_), block.entries.end / gates_};
    const std::vector<char> are_quiet = find_quiet(whole, block.entries.begin);
    while (period_ * gates_ < block.entries.end) {
      const bool is_screened = contains(whole, {period_, period_ + 1});
      if (is_screened && are_quiet[period_ - whole.begin] != 0) {
        hand_over(true);
        continue;
      }
      const Range own = shifted({0, gates_}, period_ * gates_);
      const Range rows = shifted(intersect(own, block.entries), -block.entries.begin);
      for (int map = 0; map < kPeakMaps; ++map)
        peaks_[map].insert(peaks_[map].end(), chunk_[map] + rows.begin, chunk_[map] + rows.end);
      if (own.end > block.entries.end) return;
      hand_over(is_screened);
    }
  }

  void finish(WrittenOutput& output) override {
    if (!valid_pulses_.empty()) hand_over(false);  // The next share has the rest of its gates.
    std::vector<Detection> found = detector_.finish();
    // An acceleration that was held is exactly the one that was asked for.
    for (Detection& detection : found) {
      if (detection[kAccelerationError] == 0)
        detection[kAcceleration] = grid_.options.accelerations->first;
    }
    table_.write(output, found);
  }

 private:
  /// Most periods show at once that they have no target, and their peaks need no copy. The chunk
  /// begins at `first_row`, and has all the gates of these `periods`.
  [[nodiscard]] std::vector<char> find_quiet(Range periods, Index first_row) const {
    std::vector<char> are_quiet(std::max<Index>(periods.size(), 0));
    recording_.pool.for_each_piece(
        length_of(are_quiet), divide_up(8 * kKiB, gates_), [&](Range some) {
          for (Index i = some.begin; i < some.end; ++i) {
            const Index period = periods.begin + i;
            const auto map = [&](PeakMap which) {
              return std::span(chunk_[which] + (period * gates_ - first_row), gates_);
            };
            are_quiet[i] = static_cast<char>(is_quiet(period, valid_pulses_[period - period_],
                                                      map(kPeakPower), map(kGateNoise)));
          }
        });
    return are_quiet;
  }

  [[nodiscard]] bool is_quiet(Index period, Index valid_pulses, std::span<const float> power,
                              std::span<const float> levels) const {
    if (valid_pulses == 0) return true;
    // Where some samples are left out, NaN is a gate that has none.
    const auto overflows = [may_be_nan = recording_.reading.train.has_unusable()](float value) {
      return may_be_nan ? std::isinf(value) : !std::isfinite(value);
    };
    if (std::ranges::count_if(power, overflows) > 0) {
      throw InputError(
          "{} gives powers beyond float32 in period {}; scale it down, as gpuproc scale does",
          recording_.reading.train.echo.name(), period);
    }
    return length_of(power) == gates_ && !screen_.needs_samples(valid_pulses) &&
           !screen_.may_hold_target(power, levels, valid_pulses);
  }

  /// Ends the period whose `peaks_` were gathered. They are empty if it was quiet. It
  /// `is_screened` if is_quiet() has been asked.
  void hand_over(bool is_screened) {
    const Index valid = valid_pulses_.front();
    valid_pulses_.pop_front();
    const Index period = period_++;
    if (peaks_.front().empty()) return detector_.dismiss(period);
    // Workers that freed the peaks would all wait for the heap of the thread that gathered them.
    detector_.add(period, [=, this, peaks = std::exchange(peaks_, {})]() -> std::unique_ptr<Grid> {
      if (!is_screened && is_quiet(period, valid, peaks[kPeakPower], peaks[kGateNoise]))
        return nullptr;
      return std::make_unique<PeakGrid>(recording_, grid_, screen_, period, valid, peaks);
    });
  }

  SearchGrid grid_;
  DetectionTable& table_;
  Index gates_;
  Index period_;  // The one whose `peaks_` are being gathered.
  Peaks peaks_;
  std::deque<Index> valid_pulses_;  // From that period on.
  std::array<const float*, kPeakMaps> chunk_{};
  Screen screen_;
  Recording recording_;
  Detector detector_;  // Last, since its thread uses the others.
};

}  // namespace
}  // namespace gpuproc::detect

std::unique_ptr<gpuproc::Follower> gpuproc::detect_in_peaks(
    const PulseTrain& train, const CleaningOptions& cleaning, const SearchGrid& grid,
    const detect::Receivers* receivers, const Share& share, DetectionTable& table) {
  return std::make_unique<detect::PeakFollower>(train, cleaning, grid, receivers, share, table);
}
