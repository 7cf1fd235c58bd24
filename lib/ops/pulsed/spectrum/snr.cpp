#include "ops/pulsed/spectrum/spectrum.hpp"
#include "ops/statistics.hpp"

namespace gpuproc {
namespace {

/// Adds /snr: a period's noise from the dataset `measured`, or else from strips of all gates, and
/// then its ratios in the file's order. Small periods are taken several at a time. Each channel of
/// a period counts as a period of its own.
class SnrPass {
 public:
  SnrPass(PassContext& job, Index bin, std::string measured)
      : job_(job),
        measured_name_(std::move(measured)),
        measured_(measured_name_.empty() ? nullptr : job.output().open(measured_name_)),
        power_(job.output().open("power")),
        pulses_(job.output().open("pulses")),
        bin_(bin),
        periods_(element_count(pulses_->shape())),
        gates_(power_->shape().at(pulses_->shape().size())),
        frequencies_(power_->shape().back()),
        pool_(job.pool()),
        sink_(job.output().add(layout())) {
    // The rest of the memory is for the noise and for the threads' columns.
    Index room = job.max_memory() / size_of(ElementType::float32) / 8 * 7;
    if (measured_) room = std::min(room, 4 * kMiB);  // Fresh memory costs more than it is worth.
    at_once_ =
        std::clamp<Index>(std::min(room, kMiB) / ((gates_ + 1) * frequencies_ + 2), 1, periods_);
    noise_.resize(at_once_ * frequencies_);
    values_.resize(
        std::clamp(room, std::max(gates_, frequencies_), at_once_ * gates_ * frequencies_));
  }

  void run() {
    for (Index i = 0; i < divide_up(periods_, at_once_); ++i) {
      const Range periods = piece({0, periods_}, at_once_, i);
      measured_ ? read_noise(periods) : measure_noise(periods);
      write_ratios(periods);
    }
    sink_->close();
  }

 private:
  static constexpr Index kValuesPerTask = 32 * kKiB;

  [[nodiscard]] Layout layout() const {
    Layout layout{
        .rows = periods_ * gates_,
        .axes = {{"time", power_->shape()[0]}, {"range", gates_}, {"frequency", frequencies_}},
        .datasets = {
            {.name = "snr",
             .axes = {"time", "range", "frequency"},
             .attributes = {
                 {"long_name", "signal-to-noise ratio, linear"},
                 {"formula", measured_ ? "power / " + measured_name_ + " - 1"
                                       : "power / noise - 1; noise is the median over range, "
                                         "divided by that of a unit-mean gamma variable of shape "
                                         "pulses * bin"},
                 {"units", "1"}}}}};
    if (pulses_->shape().size() == 1) return layout;
    layout.axes.push_back({"channel", pulses_->shape()[1]});
    layout.datasets[0].axes = {"time", "channel", "range", "frequency"};
    return layout;
  }

  void read_noise(Range periods) {
    if (measured_->shape().size() > pulses_->shape().size()) {
      return read_flat(*measured_, {periods.begin * frequencies_, periods.end * frequencies_},
                       noise_.data());
    }
    std::vector<float> levels(periods.size());
    read_flat(*measured_, periods, levels.data());
    for (Index i = 0; i < periods.size(); ++i) {
      std::fill_n(&noise_[i * frequencies_], frequencies_, levels[i]);
    }
  }

  void measure_noise(Range periods) {
    std::vector<double> biases(periods.size());
    read_flat(*pulses_, periods, biases.data());  // Each count is replaced by its bias.
    for (double& bias : biases)
      bias = gamma_median(std::max<Index>(1, static_cast<Index>(bias) * bin_));
    const Index width = length_of(values_) / gates_;
    for (Index i = 0; i < divide_up(frequencies_, width); ++i) {
      job_.check_stop();
      const Range strip = piece({0, frequencies_}, width, i);
      read_box(*power_, {{periods.begin, 0, strip.begin}, {periods.size(), gates_, strip.size()}},
               values_.data());
      // Neighbouring columns share cache lines, so a thread takes at least a line's worth.
      const Index grain = std::max<Index>(16, kValuesPerTask / gates_);
      pool_.for_each_piece(periods.size() * strip.size(), grain, [&](Range columns) {
        std::vector<float> column(gates_);
        for (Index c = columns.begin; c < columns.end; ++c) {
          const Index period = c / strip.size();
          const Index k = c % strip.size();
          const float* first = values_.data() + period * gates_ * strip.size() + k;
          for (Index gate = 0; gate < gates_; ++gate) column[gate] = first[gate * strip.size()];
          noise_[period * frequencies_ + strip.begin + k] =
              static_cast<float>(median_of(column) / biases[period]);
        }
      });
    }
  }

  void write_ratios(Range periods) {
    const Range all{periods.begin * gates_, periods.end * gates_};
    const Index height = length_of(values_) / frequencies_;
    for (Index i = 0; i < divide_up(all.size(), height); ++i) {
      job_.check_stop();
      const Range rows = piece(all, height, i);
      const bool still_held = !measured_ && rows == all;
      if (!still_held)
        read_flat(*power_, {rows.begin * frequencies_, rows.end * frequencies_}, values_.data());
      pool_.for_each_piece(rows.size(), divide_up(kValuesPerTask, frequencies_), [&](Range some) {
        for (Index row = some.begin; row < some.end; ++row) {
          float* values = values_.data() + row * frequencies_;
          const float* noise = noise_.data() + row / gates_ * frequencies_;
          for (Index k = 0; k < frequencies_; ++k) values[k] = (values[k] - noise[k]) / noise[k];
        }
      });
      sink_->write({0, rows, {0, frequencies_}},
                   reinterpret_cast<const std::byte*>(values_.data()));
    }
  }

  PassContext& job_;
  std::string measured_name_;
  SourcePtr measured_;
  SourcePtr power_;
  SourcePtr pulses_;
  Index bin_;
  Index periods_;
  Index gates_;
  Index frequencies_;
  ThreadPool& pool_;
  std::unique_ptr<Sink> sink_;
  Index at_once_ = 1;
  std::vector<float> noise_;
  std::vector<float> values_;
};

}  // namespace

void add_snr(PassContext& job, const SpectrumOptions& options, bool have_levels) {
  const char* older = have_levels ? "noise_power" : "";
  SnrPass(job, options.bin, options.snr_window ? "noise" : older).run();
}

}  // namespace gpuproc
