#include "ops/pulsed/search/detect/table.hpp"

#include "core/log.hpp"
#include "ops/pulsed/feed/periods.hpp"
#include "ops/pulsed/search/threshold.hpp"

namespace gpuproc {
namespace {

constexpr const char* kAxis = "detections/detection";

template <class T>
void write_column(Sink& sink, Index column, const std::vector<Detection>& rows) {
  std::vector<T> values(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) values[i] = static_cast<T>(rows[i][column]);
  sink.write({column, {0, 1}, {0, length_of(rows)}},
             reinterpret_cast<const std::byte*>(values.data()));
}

/// False if the part has no table.
bool append_table_of(const Container& part, std::vector<Detection>& rows) {
  const std::optional<DatasetInfo> axis = part.entry(std::string("/") + kAxis);
  if (!axis) return false;
  const Index first = length_of(rows);
  const Index count = element_count(axis->shape);
  const Table table = detection_table();
  for (Index column = 0; count > 0 && column < kDetectionColumns; ++column) {
    const SourcePtr source = part.open("/detections/" + table.columns[column].name, {});
    if (source->shape() != Shape{count})
      throw InputError("{} does not fit the rest of its table", source->name());
    const std::vector<double> values = read_all<double>(*source);
    rows.resize(first + count);
    for (Index i = 0; i < count; ++i) rows[first + i][column] = values[i];
  }
  return true;
}

}  // namespace

Table detection_table() {
  using enum ElementType;
  return {
      .group = "detections",
      .columns = {{"period", int64, "index along /time", "1"},
                  {"gate", int64, "index along /range of the nearest gate", "1"},
                  {"time", float64, "time of the period's first scheduled pulse", "s"},
                  {"range", float64, "range", "m"},
                  {"velocity", float32, "radial velocity at that time, positive receding", "m s-1"},
                  {"acceleration", float32, "radial acceleration", "m s-2"},
                  {"snr", float32, "matched-filter power / noise without the targets, linear", "1"},
                  {"velocity_error", float32, "one sigma of the velocity", "m s-1"},
                  {"acceleration_error", float32, "one sigma of the acceleration; 0 if it was held",
                   "m s-2"}},
      .utc_of = "time"};
}

void write_detections(WrittenOutput& output, const std::vector<Detection>& rows,
                      const std::string& time_units, Index columns) {
  Table table = detection_table();
  table.columns[kTime].units = time_units;
  if (columns < kDetectionColumns) {  // As release 0.1.0 described its own.
    table.columns[kGate].long_name = "index along /range";
    table.columns[kSnr].long_name = "peak power / noise level - 1, linear";
    table.columns.resize(columns);
  }
  Layout layout{.axes = {index_axis(kAxis, length_of(rows), "detection")}};
  for (const Table::Column& column : table.columns) {
    layout.datasets.push_back(
        {.name = "detections/" + column.name,
         .type = column.type,
         .axes = {kAxis},
         .attributes = {{"long_name", column.long_name}, {"units", column.units}}});
  }
  const std::unique_ptr<Sink> sink = output.add(layout);
  for (Index i = 0; !rows.empty() && i < columns; ++i) {
    if (table.columns[i].type == ElementType::int64) write_column<Index>(*sink, i, rows);
    if (table.columns[i].type == ElementType::float64) write_column<double>(*sink, i, rows);
    if (table.columns[i].type == ElementType::float32) write_column<float>(*sink, i, rows);
  }
  sink->close();
}

Attributes gather_detections(PassContext& job, const SearchOptions& options, Index written) {
  WrittenOutput& output = job.output();
  std::vector<Detection> rows;
  const std::string time_units = text_in(output.attributes("time"), "units").value_or("s");
  Index parts = 0;
  Index tables = 0;
  job.for_each_part([&](const Container& part) {
    ++parts;
    tables += append_table_of(part, rows) ? 1 : 0;
  });
  if (tables == 0 && parts > 0) {
    log::warning(
        "these shards are from release 0.1.0, so the detections are as it made them; "
        "run the search again for refined ones");
    rows = detect_in_released_shards(job, options);
    write_detections(output, rows, time_units, kVelocityError);
  } else if (tables < parts) {
    throw InputError("a part lacks /detections; compute the parts again");
  } else if (parts > 0) {
    write_detections(output, rows, time_units);
  }
  const Index count = parts > 0 ? length_of(rows) : written;
  log::info("detections: {}", count);
  const double cells = recorded_number(output.attributes("peak_power"), "independent_cells");
  return {{"detections", count}, {"threshold", threshold_for(cells, options.pfa)}};
}

}  // namespace gpuproc
