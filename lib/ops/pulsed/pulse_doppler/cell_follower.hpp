#pragma once

#include "ops/follower.hpp"
#include "ops/pulsed/detection/table.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc::detect {

/// Makes a share's table from the cells that pass the CFAR. A period's cells are complete once the
/// row pass counts the pulses of a later one.
class CellFollower : public Follower {
 public:
  /// It refers to both.
  CellFollower(DetectedCells& found, DetectionTable& table) : found_(found), table_(table) {}

  [[nodiscard]] Index datasets() const final { return 1; }

  void see(const Block& block, const std::byte* data) final {
    hand_over();
    counted_ = block.entries;
    const auto* counts = reinterpret_cast<const Index*>(data);
    valid_pulses_.assign(counts, counts + counted_.size());
  }

  void finish(WrittenOutput& output) final {
    hand_over();
    std::vector<Detection> rows = detections();
    std::ranges::stable_sort(rows, {}, [](const Detection& one) {
      return std::array{one[kPeriod], one[kGate], one[kFrequency]};
    });
    table_.write(output, rows);
  }

 protected:
  struct FoundInPeriod {
    Index period;
    Index valid_pulses;
    std::vector<double> energies;
    std::vector<DetectedCell> cells;
  };

  /// Takes the next periods.
  virtual void take(std::vector<FoundInPeriod> periods) = 0;
  [[nodiscard]] virtual std::vector<Detection> detections() = 0;

 private:
  void hand_over() {
    std::vector<FoundInPeriod> periods;
    periods.reserve(counted_.size());
    for (Index i = 0; i < counted_.size(); ++i)
      periods.push_back(
          {counted_.begin + i, valid_pulses_[i], found_.take_energies(counted_.begin + i)});
    for (DetectedCell& cell : found_.take(counted_))
      periods[cell.period - counted_.begin].cells.push_back(std::move(cell));
    take(std::move(periods));
  }

  DetectedCells& found_;
  DetectionTable& table_;
  Range counted_;
  std::vector<Index> valid_pulses_;
};

}  // namespace gpuproc::detect
