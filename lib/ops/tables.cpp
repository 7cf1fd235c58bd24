#include "ops/tables.hpp"

#include "core/error.hpp"

namespace gpuproc {
namespace {

std::string axis_of(const Table& table) { return table.group + "/detection"; }

Index row_width(const Table& table) {
  Index width = 0;
  for (const Table::Column& column : table.columns) width += table.width_of(column);
  return width;
}

/// The column has the numbers `own` of each row. A complex one takes them as floats.
template <class T>
void write_column(Sink& sink, Block block, Range own, Index width, std::span<const double> rows) {
  std::vector<T> values;
  for (Index row = 0; row < length_of(rows); row += width) {
    for (Index i = own.begin; i < own.end; ++i) values.push_back(static_cast<T>(rows[row + i]));
  }
  sink.write(block, reinterpret_cast<const std::byte*>(values.data()));
}

std::string path_of(const Table& table, const Table::Column& column) {
  return "/" + table.group + "/" + column.name;
}

void describe_as_in(const Container& part, Table& table) {
  table.match(part);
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
  const Index width = row_width(table);
  const Index count = element_count(axis.shape);
  if (count == 0) return;
  Index first = length_of(rows);
  rows.resize(first + count * width);
  for (const Table::Column& column : table.columns) {
    const SourcePtr source = part.open(path_of(table, column), {});
    if (source->shape() !=
        (column.is_complex() ? Shape{count, length_of(table.channels)} : Shape{count})) {
      throw InputError("{} does not fit the rest of its table", source->name());
    }
    const std::vector<double> values = read_column(*source, {0, count});
    const Index own = table.width_of(column);
    for (Index i = 0; i < count; ++i) std::copy_n(&values[i * own], own, &rows[first + i * width]);
    first += own;
  }
}

}  // namespace

void write_table(WrittenOutput& output, const Table& table, std::span<const double> rows) {
  const Index width = row_width(table);
  Layout layout{.axes = {index_axis(axis_of(table), length_of(rows) / width, "detection")}};
  for (const Table::Column& column : table.columns) {
    layout.datasets.push_back(
        {.name = table.group + "/" + column.name,
         .type = column.type,
         .axes = {axis_of(table)},
         .attributes = {{"long_name", column.long_name}, {"units", column.units}}});
    if (!column.is_complex()) continue;
    layout.datasets.back().axes.emplace_back("channel");
    layout.axes.push_back({"channel", length_of(table.channels), ElementType::int64,
                           [&table](Index i) { return table.channels[i]; }});
  }
  const std::unique_ptr<Sink> sink = output.add(layout);
  Range own;
  for (Index i = 0; !rows.empty() && i < length_of(table.columns); ++i) {
    own = shifted({0, table.width_of(table.columns[i])}, own.end);
    const Block block{i, {0, 1}, {0, element_count(layout.shape(layout.datasets[i]))}};
    const ElementType type = table.columns[i].type;
    (type == ElementType::int64     ? write_column<Index>
     : type == ElementType::float64 ? write_column<double>
                                    : write_column<float>)(*sink, block, own, width, rows);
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
  return length_of(rows) / row_width(table);
}

}  // namespace gpuproc
