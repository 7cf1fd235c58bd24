#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

#include "ops/pulsed/periods/by_channel.hpp"
#include "ops/pulsed/pulse_doppler/steps.hpp"

namespace gpuproc {
namespace {

class PulseDoppler final : public Computation {
 public:
  PulseDoppler(const PulseTrain& train, PulseDopplerOptions options,
               const CleaningOptions& cleaning, Cfar cfar)
      : periods_(train, *options.coherent, cleaning,
                 {.code_window = options.range_weights(train.code_length)}),
        options_(options),
        cfar_(std::move(cfar)) {}

  [[nodiscard]] Layout layout() const override {
    const PulseTrain& train = periods_.train();
    Layout layout = periods_.layout();
    layout.rows = train.pulse_count;
    layout.datasets.front().rows_per_entry = periods_.length();
    FindingsOutput::describe(periods_.cleaning(), periods_.length(), layout);
    layout.axes.push_back(frequency_axis());
    if (options_.keep.cube || train.channel_count() > 1) layout.axes.push_back(channel_axis(train));
    if (options_.keep.map) {
      layout.datasets.push_back(
          {.name = "power",
           .axes = {"time", "range", "frequency"},
           .attributes = {{"long_name", "power; white noise of variance v gives v"},
                          {"units", "echo units^2"}},
           .rows_per_entry = periods_.length()});
    }
    if (options_.keep.cube) {
      layout.datasets.push_back(
          {.name = "cube",
           .type = ElementType::complex64,
           .axes = {"time", "channel", "range", "frequency"},
           .attributes = {{"long_name", "complex map of each channel"}, {"units", "echo units"}},
           .rows_per_entry = periods_.length()});
    }
    if (options_.keep.compressed) {
      layout.axes.push_back(index_axis("pulse", train.pulse_count, "pulse", train.first_pulse()));
      layout.datasets.push_back(
          {.name = "compressed",
           .type = ElementType::complex64,
           .axes = train.channel_count() > 1 ? std::vector<std::string>{"pulse", "channel", "range"}
                                             : std::vector<std::string>{"pulse", "range"},
           .attributes = {
               {"long_name", "output of the matched filter"},
               {"formula",
                train.sweep
                    ? "FFT((sweep - its mean) * w) / norm(w), with a phase of 0 at the gate's range"
                    : "sum of echo[d + j] * conj(c[j]) / norm(c), with c = tx * range window"},
               {"units", "echo units"}}});
    }
    return layout;
  }

  [[nodiscard]] Effort effort() const override {
    const Index cells = capped_product(periods_.count() * periods_.gates(), *options_.nfft);
    const Index samples =
        capped_product(periods_.train().pulse_count, periods_.train().windows->samples());
    return {periods_.core_seconds() + 12e-9 * static_cast<double>(cells + samples) *
                                          static_cast<double>(periods_.train().channel_count()),
            0.02};
  }

  [[nodiscard]] Index depth() const override { return periods_.gates(); }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    return doppler::Steps(periods_, options_, tiling, device).footprint();
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Index room = std::min(budget, device.shares_host_memory() ? 512 * kMiB : kGiB);
    const auto widest_for = [&](Index rows) {
      return largest_fitting(periods_.gates(), [&](Index gates) {
        const Footprint bytes = footprint({rows, gates}, device);
        return bytes.resident + kSlots * (bytes.input + bytes.output) <= room;
      });
    };
    // Every tile reads the code's length and its halo again, so smaller steps come before narrow
    // tiles. The planner would do the opposite.
    Index rows =
        doppler::StepSizes(periods_, options_, {kHuge, 1}, device).maps * periods_.length();
    const Index enough =
        std::min(periods_.gates(), 4 * periods_.train().code_length + 16 * options_.halo());
    const Index wanted = std::min(enough, widest_for(1) * 3 / 4);
    while (rows > 1 && widest_for(rows) < wanted) rows = divide_up(rows, 2);
    const Index tiles = divide_up(periods_.gates(), std::max<Index>(1, widest_for(rows)));
    return {rows, divide_up(periods_.gates(), tiles)};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    const Index last = length_of(layout().datasets) - 1;
    const Index cube = last - (options_.keep.compressed ? 1 : 0);
    const auto steps = std::make_shared<doppler::Steps>(periods_, options_, tiling, device);
    steps->start(device, {cube - (options_.keep.cube ? 1 : 0), cube, last}, cfar_);
    const std::scoped_lock lock(mutex_);
    summary_ = steps->summary();
    return [steps](Range rows, Index index, std::byte* input) {
      return steps->read(rows, index, input);
    };
  }

  [[nodiscard]] Attributes summary() const override {
    const std::scoped_lock lock(mutex_);
    return summary_;
  }

 private:
  [[nodiscard]] Axis frequency_axis() const {
    const PulseTrain& train = periods_.train();
    return {.name = "frequency",
            .size = *options_.nfft,
            .value = [this, &train](Index line) { return options_.frequency_of(line, train); },
            .attributes = {{"long_name", "Doppler frequency"},
                           {"units", train.sample_rate ? "Hz" : "cycles per sample"}}};
  }

  Periods periods_;
  PulseDopplerOptions options_;
  Cfar cfar_;
  mutable std::mutex mutex_;
  mutable Attributes summary_;
};

}  // namespace

void DetectedCells::add(std::vector<DetectedCell> cells) {
  const std::scoped_lock lock(mutex_);
  std::ranges::move(cells, std::back_inserter(cells_));
}

void DetectedCells::keep_energies(Index period, std::span<const double> energies) {
  const std::scoped_lock lock(mutex_);
  energies_[period].assign(energies.begin(), energies.end());
}

std::vector<double> DetectedCells::take_energies(Index period) {
  const std::scoped_lock lock(mutex_);
  auto kept = energies_.extract(period);
  return kept ? std::move(kept.mapped()) : std::vector<double>();
}

std::vector<DetectedCell> DetectedCells::take(Range periods) {
  const std::scoped_lock lock(mutex_);
  const auto first =
      std::partition(cells_.begin(), cells_.end(), [periods](const DetectedCell& cell) {
        return cell.period < periods.begin || cell.period >= periods.end;
      });
  std::vector<DetectedCell> taken(std::make_move_iterator(first),
                                  std::make_move_iterator(cells_.end()));
  cells_.erase(first, cells_.end());
  std::ranges::sort(taken, {}, [](const DetectedCell& cell) {
    return std::array{cell.period, cell.gate, cell.line};
  });
  return taken;
}

std::shared_ptr<RuleBook> make_rule_book(const PulseTrain& train,
                                         const PulseDopplerOptions& options) {
  return std::make_shared<RuleBook>(train, options.range_weights(train.code_length));
}

std::unique_ptr<Computation> make_pulse_doppler(const PulseTrain& train,
                                                PulseDopplerOptions options, Cfar cfar,
                                                const CleaningOptions& cleaning) {
  return std::make_unique<PulseDoppler>(train, options, cleaning, std::move(cfar));
}

}  // namespace gpuproc
