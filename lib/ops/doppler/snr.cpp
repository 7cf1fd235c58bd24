#include "ops/doppler/periods.hpp"
#include "ops/doppler/spectrum.hpp"
#include "ops/doppler/statistics.hpp"

namespace gpuproc {
namespace {

/// Adds /snr a period at a time: noise from strips of all gates, then ratios in the file's order.
class SnrPass {
 public:
  SnrPass(Results& results, Index max_memory, ThreadPool& pool)
      : power_(results.open("power")),
        pulses_(results.open("pulses")),
        bin_(static_cast<Index>(recorded_number(results.attributes("power"), "bin"))),
        periods_(power_->shape().at(0)),
        gates_(power_->shape().at(1)),
        lines_(power_->shape().at(2)),
        pool_(pool),
        sink_(results.add(layout())),
        noise_(lines_) {
    // The rest of the memory is for the noise and for the threads' columns.
    const Index room = max_memory / size_of(ElementType::float32) / 8 * 7;
    values_.resize(std::clamp(room, std::max(gates_, lines_), gates_ * lines_));
  }

  void run() {
    for (Index period = 0; period < periods_; ++period) {
      measure_noise(period);
      write_ratios(period);
    }
    sink_->close();
  }

 private:
  static constexpr Index kValuesPerTask = 32 * kKiB;

  [[nodiscard]] Layout layout() const {
    return {.rows = periods_ * gates_,
            .axes = {{"time", periods_}, {"range", gates_}, {"frequency", lines_}},
            .datasets = {{.name = "snr",
                          .axes = {"time", "range", "frequency"},
                          .attributes = {{"long_name", "signal-to-noise ratio, linear"},
                                         {"formula",
                                          "power / noise - 1; noise is the median over range, "
                                          "divided by that of a unit-mean gamma variable of shape "
                                          "pulses * bin"},
                                         {"units", "1"}}}}};
  }

  void measure_noise(Index period) {
    double pulses = 0;
    read_flat(*pulses_, {period, period + 1}, &pulses);
    const double bias = gamma_median(std::max<Index>(1, static_cast<Index>(pulses) * bin_));
    const Index width = length_of(values_) / gates_;
    for (Index i = 0; i < divide_up(lines_, width); ++i) {
      const Range strip = piece({0, lines_}, width, i);
      read_box(*power_, {{period, 0, strip.begin}, {1, gates_, strip.size()}}, values_.data());
      // Neighbouring columns share cache lines, so a thread takes at least a line's worth.
      const Index grain = std::max<Index>(16, kValuesPerTask / gates_);
      pool_.for_each_piece(strip.size(), grain, [&](Range columns) {
        std::vector<float> column(gates_);
        for (Index k = columns.begin; k < columns.end; ++k) {
          for (Index gate = 0; gate < gates_; ++gate)
            column[gate] = values_[gate * strip.size() + k];
          noise_[strip.begin + k] = static_cast<float>(median_of(column) / bias);
        }
      });
    }
  }

  void write_ratios(Index period) {
    const Index height = length_of(values_) / lines_;
    for (Index i = 0; i < divide_up(gates_, height); ++i) {
      const Range rows = piece({period * gates_, (period + 1) * gates_}, height, i);
      const bool still_held = height == gates_;
      if (!still_held) read_flat(*power_, {rows.begin * lines_, rows.end * lines_}, values_.data());
      pool_.for_each_piece(rows.size(), divide_up(kValuesPerTask, lines_), [&](Range some) {
        for (Index row = some.begin; row < some.end; ++row) {
          float* values = values_.data() + row * lines_;
          for (Index k = 0; k < lines_; ++k) values[k] = (values[k] - noise_[k]) / noise_[k];
        }
      });
      sink_->write({0, rows, {0, lines_}}, reinterpret_cast<const std::byte*>(values_.data()));
    }
  }

  SourcePtr power_;
  SourcePtr pulses_;
  Index bin_;
  Index periods_;
  Index gates_;
  Index lines_;
  ThreadPool& pool_;
  std::unique_ptr<Sink> sink_;
  std::vector<float> noise_;
  std::vector<float> values_;
};

}  // namespace

Attributes finish_spectrum(Results& results, Index max_memory, ThreadPool& pool) {
  Attributes report = count_pulses(results);
  if (recorded_number(results.attributes("power"), "with_snr") != 0) {
    SnrPass(results, max_memory, pool).run();
  }
  return report;
}

}  // namespace gpuproc
