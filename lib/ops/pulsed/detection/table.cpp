#include "ops/pulsed/detection/table.hpp"

#include "ops/tables.hpp"

namespace gpuproc {

DetectionUnits DetectionUnits::of(const Layout& layout) {
  const auto units_of = [&layout](const char* name) {
    const auto axis = std::ranges::find(layout.axes, name, &Axis::name);
    return axis == layout.axes.end() ? "" : text_in(axis->attributes, "units").value_or("");
  };
  return {units_of("time"), units_of("range"), units_of("frequency")};
}

std::vector<DetectionColumn> with_channel_columns(std::vector<DetectionColumn> columns,
                                                  bool has_antennas) {
  if (has_antennas)
    columns.insert(columns.end(), {kDirectionX, kDirectionY, kDirectionXError, kDirectionYError});
  columns.push_back(kChannelValues);
  return columns;
}

Table detection_table(const std::vector<DetectionColumn>& columns, const DetectionUnits& units) {
  using enum ElementType;
  const std::array<Table::Column, kDetectionColumns> all{{
      {"period", int64, "index along /time", "1"},
      {"gate", int64, "index along /range of the nearest gate", "1"},
      {"time", float64, "time of the period's first scheduled pulse", units.time},
      {"range", float64, "range", units.range},
      {"frequency", float64, "Doppler frequency of the nearest line", units.frequency},
      {"velocity", float32, "radial velocity at that time, positive receding", "m s-1"},
      {"acceleration", float32, "radial acceleration", "m s-2"},
      {"snr", float32, "matched-filter power / noise without the targets, linear", "1"},
      {"range_error", float32, "one sigma of the range", units.range},
      {"velocity_error", float32, "one sigma of the velocity", "m s-1"},
      {"acceleration_error", float32, "one sigma of the acceleration; 0 if it was held", "m s-2"},
      {"direction_x", float32, "direction cosine along the antennas' x", "1", true},
      {"direction_y", float32, "direction cosine along the antennas' y", "1", true},
      {"direction_x_error", float32, "one sigma of direction_x", "1", true},
      {"direction_y_error", float32, "one sigma of direction_y", "1", true},
      {"channel_values", complex64, "the matched filter's output in each channel", "echo units",
       true},
  }};
  Table table{.group = "detections", .utc_of = "time"};
  for (const DetectionColumn column : columns) table.columns.push_back(all[column]);
  return table;
}

void DetectionTable::add_channels(const PulseTrain& train) {
  if (train.channel_count() == 1 || !channels.empty()) return;
  columns = with_channel_columns(columns, !train.antennas.empty());
  for (const EchoChannel& channel : train.channels)
    channels.push_back(static_cast<double>(channel.number));
}

void DetectionTable::write(WrittenOutput& output, const std::vector<Detection>& detections) {
  std::vector<double> values;
  for (const Detection& detection : detections) {
    for (const DetectionColumn column : columns) {
      if (column != kChannelValues) values.push_back(detection[column]);
    }
    for (const Complex64 value : detection.channel_values)
      values.insert(values.end(), {value.re, value.im});
  }
  Table table = detection_table(columns, units);
  table.channels = channels;
  write_table(output, table, values);
  rows += length_of(detections);
}

}  // namespace gpuproc
