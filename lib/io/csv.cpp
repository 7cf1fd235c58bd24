#include "io/csv.hpp"

#include <fcntl.h>

#include <cmath>

#include "core/text.hpp"
#include "core/thread_pool.hpp"
#include "io/digital_rf/clock.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {
namespace {

void append_cell(double value, ElementType type, std::string& text) {
  const auto end = std::back_inserter(text);
  if (type == ElementType::int64) {
    fmt::format_to(end, "{}", static_cast<Index>(value));
  } else if (type != ElementType::float64) {
    fmt::format_to(end, "{}", static_cast<float>(value));
  } else {
    fmt::format_to(end, "{}", value);
  }
}

/// Nanoseconds since 1970, if the units of `dataset` are seconds since a time.
std::optional<Index> epoch_of(const Container& output, const std::string& dataset) {
  constexpr std::string_view kSince = "seconds since ";
  const std::string units = text_in(output.attributes(dataset), "units").value_or("");
  if (!units.starts_with(kSince)) return std::nullopt;
  return digital_rf::parse_utc(units.substr(kSince.size()));
}

std::string utc_text(Index epoch, double seconds) {
  constexpr digital_rf::Clock kNanoseconds{1'000'000'000, 1};
  std::string text = kNanoseconds.utc(epoch + std::llround(seconds * 1e9)) + "Z";
  std::ranges::replace(text, ' ', 'T');
  return text;
}

/// A column that is not `stored` has empty cells.
std::string lines_of(const Table& table, const std::map<std::string, SourcePtr>& stored,
                     std::optional<Index> epoch, Range rows) {
  std::vector<std::vector<double>> numbers(table.columns.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (!stored.contains(table.columns[i].name)) continue;
    numbers[i] = read_column(*stored.at(table.columns[i].name), rows);
  }
  const auto timed =
      std::ranges::find(table.columns, table.utc_of, &Table::Column::name) - table.columns.begin();
  std::string text;
  for (Index row = 0; row < rows.size(); ++row) {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const Index width = table.width_of(table.columns[i]);
      for (Index at = row * width; at < (row + 1) * width; ++at) {
        if (i > 0) text += ',';
        if (!numbers[i].empty()) append_cell(numbers[i][at], table.columns[i].type, text);
      }
    }
    if (!table.utc_of.empty()) text += ',';
    if (epoch && !numbers.at(timed).empty()) text += utc_text(*epoch, numbers[timed][row]);
    text += '\n';
  }
  return text;
}

std::string header_of(const Table& table) {
  std::vector<std::string> names;
  for (const Table::Column& column : table.columns) {
    if (!column.is_complex()) names.push_back(column.name);
    for (Index i = 0; column.is_complex() && i < table.width_of(column); ++i)
      names.push_back(fmt::format("{}_{}_{}", column.name, table.channels[i / 2],
                                  i % 2 == 0 ? "real" : "imag"));
  }
  return join(names, ",") + (table.utc_of.empty() ? "\n" : ",utc\n");
}

}  // namespace

void Table::match(const Container& output) {
  std::erase_if(columns, [&](const Column& column) {
    return column.is_optional && !output.entry("/" + group + "/" + column.name);
  });
  if (std::ranges::any_of(columns, &Column::is_complex))
    channels = read_all<double>(*output.open("/channel", {}));
}

std::vector<double> read_column(const Source& column, Range rows) {
  const bool is_complex = column.shape().size() == 2;
  const Index count = is_complex ? column.shape()[1] : 1;
  std::vector<Complex128> room(is_complex ? rows.size() * count : divide_up(rows.size(), 2));
  read_flat(column, {rows.begin * count, rows.end * count},
            is_complex ? ElementType::complex128 : ElementType::float64,
            reinterpret_cast<std::byte*>(room.data()));
  const auto* parts = reinterpret_cast<const double*>(room.data());
  return {parts, parts + rows.size() * count * (is_complex ? 2 : 1)};
}

void write_csv(const Container& output, Table table, const std::filesystem::path& csv,
               ThreadPool& pool) {
  PosixFile file(csv, O_WRONLY | O_CREAT | O_TRUNC, Fault::output, csv.string());
  Index written = 0;
  const auto write = [&](const std::string& text) {
    file.write(written, length_of(text), reinterpret_cast<const std::byte*>(text.data()));
    written += length_of(text);
  };
  table.match(output);
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &Table::Column::name);
  write(header_of(table));

  const std::string group = "/" + table.group + "/";
  // An empty dataset cannot be opened, so the count comes from the list of datasets.
  const auto first = std::ranges::find(output.entries(), group + names[0], &DatasetInfo::path);
  if (first == output.entries().end())
    throw InputError("{} has no /{}", output.path().string(), table.group);
  const Index count = element_count(first->shape);
  std::map<std::string, SourcePtr> columns;
  for (const std::string& name : names) {
    if (count > 0 && output.entry(group + name)) columns[name] = output.open(group + name, {});
  }
  const std::optional<Index> epoch =
      table.utc_of.empty() ? std::nullopt : epoch_of(output, group + table.utc_of);

  constexpr Index kRowsOfTask = 2048;
  const Index at_once = kRowsOfTask * pool.threads();
  for (Index i = 0; i < divide_up(count, at_once); ++i) {
    const Range rows = piece({0, count}, at_once, i);
    std::vector<std::string> texts(divide_up(rows.size(), kRowsOfTask));
    pool.for_each(length_of(texts), [&](Index task) {
      texts[task] = lines_of(table, columns, epoch, piece(rows, kRowsOfTask, task));
    });
    for (const std::string& text : texts) write(text);
  }
  file.close();
}

}  // namespace gpuproc
