#include "ops/tables.hpp"

#include "core/error.hpp"

namespace gpuproc {
namespace {

std::string axis_of(const Table& table) { return table.group + "/detection"; }

template <class T>
void write_column(Sink& sink, Index column, Index width, std::span<const double> rows) {
  std::vector<T> values(length_of(rows) / width);
  for (Index i = 0; i < length_of(values); ++i)
    values[i] = static_cast<T>(rows[i * width + column]);
  sink.write({column, {0, 1}, {0, length_of(values)}},
             reinterpret_cast<const std::byte*>(values.data()));
}

std::string path_of(const Table& table, const Table::Column& column) {
  return "/" + table.group + "/" + column.name;
}

void describe_as_in(const Container& part, Table& table) {
  std::erase_if(table.columns,
                [&](const Table::Column& column) { return !part.entry(path_of(table, column)); });
  if (table.columns.empty())
    throw InputError("{} has no column in /{}", part.path().string(), table.group);
  for (Table::Column& column : table.columns) {
    const Attributes attributes = part.attributes(path_of(table, column));
    column.long_name = text_in(attributes, "long_name").value_or(column.long_name);
    column.units = text_in(attributes, "units").value_or("");
  }
}

/// Appends the rows that a part file holds along this `axis`.
void read_table(const Container& part, const DatasetInfo& axis, const Table& table,
                std::vector<double>& rows) {
  const Index width = length_of(table.columns);
  const Index first = length_of(rows);
  const Index count = element_count(axis.shape);
  for (Index column = 0; count > 0 && column < width; ++column) {
    const SourcePtr source = part.open(path_of(table, table.columns[column]), {});
    if (source->shape() != Shape{count}) {
      throw InputError("{} does not fit the rest of its table", source->name());
    }
    const std::vector<double> values = read_all<double>(*source);
    rows.resize(first + count * width);
    for (Index i = 0; i < count; ++i) rows[first + i * width + column] = values[i];
  }
}

}  // namespace

void write_table(WrittenOutput& output, const Table& table, std::span<const double> rows) {
  const Index width = length_of(table.columns);
  Layout layout{.axes = {index_axis(axis_of(table), length_of(rows) / width, "detection")}};
  for (const Table::Column& column : table.columns) {
    layout.datasets.push_back(
        {.name = table.group + "/" + column.name,
         .type = column.type,
         .axes = {axis_of(table)},
         .attributes = {{"long_name", column.long_name}, {"units", column.units}}});
  }
  const std::unique_ptr<Sink> sink = output.add(layout);
  for (Index i = 0; !rows.empty() && i < width; ++i) {
    if (table.columns[i].type == ElementType::int64) write_column<Index>(*sink, i, width, rows);
    if (table.columns[i].type == ElementType::float64) write_column<double>(*sink, i, width, rows);
    if (table.columns[i].type == ElementType::float32) write_column<float>(*sink, i, width, rows);
  }
  sink->close();
}

std::optional<Index> join_tables(PassContext& job, Table table,
                                 const std::function<Index()>& otherwise) {
  std::vector<double> rows;
  Index tables = 0;
  std::string lacking;
  job.for_each_part([&](const Container& part) {
    if (const std::optional<DatasetInfo> axis = part.entry("/" + axis_of(table))) {
      if (tables++ == 0) describe_as_in(part, table);
      read_table(part, *axis, table, rows);
    } else {
      lacking = part.path().string();
    }
  });
  if (!lacking.empty()) {
    if (tables == 0 && otherwise) return otherwise();
    throw InputError("{} lacks /{}; compute this part again", lacking, table.group);
  }
  if (tables == 0) return std::nullopt;
  write_table(job.output(), table, rows);
  return length_of(rows) / length_of(table.columns);
}

}  // namespace gpuproc
